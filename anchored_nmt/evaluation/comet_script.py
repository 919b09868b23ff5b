"""The COMET subprocess: reads one JSON request and writes one JSON result. It cannot import anchored_nmt.

COMET's `comet-score` command would compute in half precision even on a CPU, and split lines at a carriage return.
"""

from __future__ import annotations

import json
import logging
import os
import sys
import warnings
from typing import Any


def _handle_request(request: dict[str, Any]) -> dict[str, Any]:
    try:
        from comet import __version__, download_model, load_from_checkpoint
    except Exception as error:
        return {"missing": _format_error(error)}
    model = None
    try:
        model = load_from_checkpoint(request["checkpoint"] or download_model(request["model"]))
        samples = request["samples"]
        return {
            "version": __version__,
            "scores": _predict_scores(model, samples, request["device"]),
            "cut": _find_truncated_samples(model, samples),
        }
    except Exception as error:
        return {"error": _format_error(error), "loading": model is None}


def _predict_scores(model: Any, samples: list[dict[str, str]], device: str) -> list[float]:
    _patch_data_loader()
    accelerator, _, device_index = device.partition(":")
    return model.predict(
        samples,
        gpus=int(accelerator != "cpu"),
        devices=[int(device_index)] if device_index else None,
        accelerator=accelerator,
        num_workers=0,
        progress_bar=sys.stderr.isatty(),
    ).scores


def _patch_data_loader() -> None:
    """Where MPS is available, COMET passes multiprocessing_context="fork", which torch refuses with num_workers=0."""
    module: Any = sys.modules.get("comet.models.base")
    if data_loader := getattr(module, "DataLoader", None):
        module.DataLoader = lambda *args, **kwargs: data_loader(*args, **{**kwargs, "multiprocessing_context": None})


def _find_truncated_samples(model: Any, samples: list[dict[str, str]]) -> list[int]:
    """Return the indices of the samples with a text longer than the encoder's maximum input."""
    encode, max_tokens = model.encoder.tokenizer.encode, model.encoder.max_positions - 2
    return [
        index for index, sample in enumerate(samples) if any(len(encode(text)) > max_tokens for text in sample.values())
    ]


def _format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:300]}"


if __name__ == "__main__":
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the libraries print must not mix with the result.
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with results:
        json.dump(_handle_request(json.load(sys.stdin)), results)
