"""Read the files of a model in a local directory or on the Hugging Face hub."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, hf_hub_download
from huggingface_hub.utils import httpx

from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.hub import clamp_hub_timeouts
from anchored_nmt.text.codes import get_primary_code, is_code, parse_language_label


def fetch_model_file(model: str, name: str) -> Path | None:
    """None if the model has no such file, or cannot be reached."""
    if Path(model).is_dir():
        return path if (path := Path(model, name)).is_file() else None
    clamp_hub_timeouts()
    try:
        return Path(hf_hub_download(model, name))
    except (OSError, ValueError, httpx.HTTPError):  # A proxy error or an interrupted download is not an OSError.
        return None


def read_model_json(model: str, name: str) -> dict[str, Any]:
    """Read the model's JSON file `name`, or return {} if it is absent."""
    path = fetch_model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (ValueError, TypeError) as error:
        raise AnchoredError(f"{path}: damaged; remove it, and fetch the model again") from error


def read_card_languages(model: str) -> list[str]:
    """The primary codes of the languages that its README.md declares."""
    path = fetch_model_file(model, "README.md")
    declared = ModelCard.load(path, ignore_metadata_errors=True).data.language if path else None
    entries = declared if isinstance(declared, list) else [declared or ""]
    labels = ["no" if label is False else str(label) for label in entries]  # YAML parses the code "no" as False.
    return [
        code for label in labels if (code := get_primary_code(label) if is_code(label) else parse_language_label(label))
    ]


def build_language_error(model: str, language: str, supported: Sequence[str]) -> AnchoredError:
    only = f", only {', '.join(supported)}" if len(supported) < 6 else ""
    remedy = "choose another --recogniser; facebook/mms-1b-all has over 1,000 languages"
    return AnchoredError(f"{model}: this recogniser does not know {language}{only}; {remedy}")


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Suppress the reports of unused weights, and progress bars unless stderr is a terminal."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
