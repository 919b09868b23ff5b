"""Log each training step's loss and the validation score to fairseq's metrics, and so to TensorBoard."""

import math
from typing import Any

import torch
from fairseq.logging import metrics
from torch import Tensor

from anchored_nmt.training.losses import Batch
from anchored_nmt.training.steps import Stage


def split_loss_by_step(stage: Stage, batch: Batch, loss: Tensor) -> dict[str, Tensor]:
    """Return an entry for every step, since fairseq sums over ranks only the keys of each rank's first batch.

    The loss stays on its device, so a batch does not wait for the GPU.
    """
    losses, sizes = loss.new_zeros(len(stage.steps)), torch.zeros(len(stage.steps))
    index = stage.steps.index(batch.step)
    losses[index], sizes[index] = loss.detach(), batch.size
    return {"step_losses": losses, "step_sizes": sizes}


def log_step_losses(stage: Stage, logging_outputs: list[dict[str, Any]]) -> None:
    """Log once per update, in bits per prediction, like fairseq's `loss`."""
    losses = torch.stack([log["step_losses"] for log in logging_outputs]).sum(0).tolist()
    sizes = torch.stack([log["step_sizes"] for log in logging_outputs]).sum(0).tolist()
    for step, loss, size in zip(stage.steps, losses, sizes, strict=True):
        if size:
            metrics.log_scalar(f"loss/{step.name}", loss / size / math.log(2), size, priority=900, round=3)


def log_validation_score(logging_outputs: list[dict[str, Any]]) -> None:
    score = float(logging_outputs[0]["score"] / logging_outputs[0]["ranks"])
    metrics.log_scalar("score", score, round=3)
    metrics.log_scalar("loss", -score, round=3)  # fairseq keeps the checkpoint with the lowest loss.
