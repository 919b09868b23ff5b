"""fairseq-train, which also writes its rank's batches and a hash of its weights to PROBE/RANK.json."""

import hashlib
import json
import os
import sys
from pathlib import Path

import torch
from fairseq_cli import train

import fairseq_plugins

batches, models = [], []
forward = fairseq_plugins.criterion.AnchoredLoss.forward


def record_forward(self, model, batch):
    batches.append(batch.target.tokens.tolist())
    models[:] = [model]
    return forward(self, model, batch)


fairseq_plugins.criterion.AnchoredLoss.forward = record_forward
output_directory = Path(sys.argv.pop(1))
train.cli_main()
parameters = torch.nn.utils.parameters_to_vector(models[0].parameters()).detach().cpu()
report = {"batches": batches, "weights": hashlib.sha256(parameters.numpy().tobytes()).hexdigest()}
(output_directory / f"{os.environ['RANK']}.json").write_text(json.dumps(report))
