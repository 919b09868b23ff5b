"""Shared training code: mixed precision, CTC loss, a loop for the extractor and vocoder, and weight files."""

import json
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import replace_atomically
from anchored_nmt.model.devices import has_fast_bf16
from anchored_nmt.model.packed import to_device
from anchored_nmt.model.products import set_training_precision

logger = logging.getLogger(__name__)

_LOG_COUNT = 5
_WARMUP_FRACTION = 0.1


def enable_autocast(device: torch.device) -> AbstractContextManager[None]:
    return set_training_precision(device, torch.bfloat16 if has_fast_bf16(device) else torch.float32)


def compute_ctc_loss(logits: Tensor, lengths: np.ndarray, targets: RaggedArray) -> Tensor:
    """Summed over rows. `logits` is [rows, frames, labels], and label 0 is the blank."""
    log_probs, labels = logits.float().log_softmax(2).transpose(0, 1), to_device(targets.tokens, logits.device)
    return F.ctc_loss(log_probs, labels, lengths.tolist(), targets.lengths.tolist(), 0, "sum", zero_infinity=True)


def run_training_loop(
    name: str, optimizer: torch.optim.Optimizer, updates: int, compute_loss: Callable[[], Tensor]
) -> None:
    """The learning rate rises and then falls linearly."""
    warmup, losses = max(1, _WARMUP_FRACTION * updates), []
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / warmup, 1 - n / max(1, updates)))
    for update in range(1, updates + 1):
        optimizer.zero_grad()
        (loss := compute_loss()).backward()
        nn.utils.clip_grad_norm_([parameter for group in optimizer.param_groups for parameter in group["params"]], 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
        if update % -(-updates // _LOG_COUNT) == 0:
            logger.info(
                "%s: update %s of %s, loss %.2f", name, f"{update:,}", f"{updates:,}", torch.stack(losses).mean()
            )
            losses.clear()


def save_weights(path: Path, state: dict[str, Tensor], metadata: dict[str, object]) -> None:
    """`metadata` holds the settings needed to rebuild the network."""
    with replace_atomically(path) as temporary_path:
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
        save_file(tensors, temporary_path, {"card": json.dumps(metadata)})


def load_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as stored:
            names = stored.keys()
            return {name: stored.get_tensor(name) for name in names}, json.loads(stored.metadata()["card"])
    except (OSError, SafetensorError) as error:
        raise AnchoredError(f"{path}: missing or damaged; remove it, and repeat the command that made it") from error
