"""COMET (Rei et al. 2020), by its own package. Its pins conflict with ours, so it runs in its own environment."""

import json
import logging
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from anchored_nmt.errors import AnchoredError
from anchored_nmt.evaluation.metrics import MeanMetric, Segment

logger = logging.getLogger(__name__)

_INSTALL_HINT = (
    "in a new virtual environment, pip install unbabel-comet 'setuptools<81', and give --comet-python ENV/bin/python"
)


class Comet(MeanMetric):
    name, needs_source = "COMET", True

    def __init__(self, model: str, python: str | None = None, device: str = "auto") -> None:
        """`model` is a Hugging Face hub name, a directory or a checkpoint. `python` has COMET installed."""
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise AnchoredError(f"--device {device}: use auto, cpu, or cuda with a GPU")
        self._model, self._checkpoint, self._device = model, _find_checkpoint(model), device
        self._python = shutil.which(python) if python else _find_default_python()
        if not self._python:
            raise AnchoredError(f"--comet-python {python}: no such program; {_INSTALL_HINT}")
        self.signature = f"model:{model}"

    def score_lines(self, segments: Sequence[Segment]) -> list[float]:
        """Return each segment's maximum score over its references, multiplied by 100."""
        result = self._predict_scores(
            [
                {"src": segment.source, "mt": segment.hypothesis, "ref": reference}
                for segment in segments
                for reference in segment.references
            ]
        )
        if not all(map(math.isfinite, result["scores"])):
            raise AnchoredError(f"--comet {self._model}: it gave scores that are not numbers; fetch the model again")
        if result["cut"]:
            first = segments[result["cut"][0] // len(segments[0].references)]
            logger.warning("COMET reads only the start of a long line, such as %s; split such lines.", first.location)
        self.signature = f"model:{self._model}|prec:fp32|version:{result['version']}"
        scores = iter(result["scores"])
        return [100 * max(islice(scores, len(segment.references))) for segment in segments]

    def _predict_scores(self, samples: list[dict[str, str]]) -> dict[str, Any]:
        request = {"model": self._model, "checkpoint": self._checkpoint, "device": self._device, "samples": samples}
        # Inside a Slurm job, Lightning would take this process for one rank of many.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
        process = subprocess.run(
            [str(self._python), Path(__file__).with_name("comet_script.py")],
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            env=environment | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        )
        if process.returncode or not process.stdout.startswith(b"{"):
            raise AnchoredError(
                f"COMET ended under {self._python} with status {process.returncode} and no scores; "
                "check that this is a Python, and that the model fits in memory"
            )
        result = json.loads(process.stdout)
        if "missing" in result:
            raise AnchoredError(f"COMET does not import in {self._python} ({result['missing']}); {_INSTALL_HINT}")
        if "error" in result:
            remedy = "give a COMET model's directory, or its name on the hub, after `hf auth login` if it is gated"
            raise AnchoredError(f"--comet {self._model}: {result['error']}" + f"; {remedy}" * result["loading"])
        return result


def _find_checkpoint(model: str) -> str | None:
    """Return the local checkpoint path, or None. Symlinks are not resolved: COMET reads its config beside the file."""
    path = Path(model).expanduser().absolute()
    if path.is_file():
        return str(path)
    if not path.is_dir() and not model.startswith((".", "/", "~")) and path.suffix != ".ckpt":
        return None
    checkpoints = sorted(path.glob("checkpoints/*.ckpt"))
    if len(checkpoints) != 1:
        raise AnchoredError(f"--comet {model}: give a .ckpt file, or a directory with exactly one in checkpoints/")
    return str(checkpoints[0])


def _find_default_python() -> str:
    """Return the interpreter of the `comet-score` command, or else `sys.executable`."""
    command = shutil.which("comet-score")
    return (command and shutil.which("python", path=Path(command).resolve().parent)) or sys.executable
