"""Device and precision selection, and process-wide CPU settings."""

import logging
import os

import torch

from anchored_nmt.errors import AnchoredError
from anchored_nmt.workers import keep_freed_memory

logger = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    device_type, _, device_index = name.partition(":")
    # The count comes from the driver's management library, which answers even when CUDA cannot start.
    if device_type in ("auto", "cuda") and torch.cuda.device_count() and not torch.cuda.is_available():
        cause = (
            f"there is a GPU, but torch's CUDA {torch.version.cuda} cannot start on it; "
            "update the NVIDIA driver, or install a torch built for the CUDA that nvidia-smi shows"
        )
        if device_type == "cuda":
            raise AnchoredError(f"--device {name}: {cause}")
        logger.warning("Using the CPU: %s.", cause)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cpu" or (device_type == "cuda" and (device_index or "0") in map(str, range(torch.cuda.device_count()))):
        return torch.device(name)
    raise AnchoredError(f"--device {name}: this machine has no such device; use auto, cpu, or cuda with a GPU")


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def tune_process() -> None:
    """Change process-wide settings. Call this only from our own commands, never from library code."""
    # Products with denormal numbers, which a confident softmax is full of, run many times slower.
    torch.set_flush_denormal(True)
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")  # Room for every shape; see `compiles_shapes`.
    keep_freed_memory()
