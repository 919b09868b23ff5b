"""A translator from two monolingual corpora and a bilingual dictionary."""

from importlib import import_module
from typing import TYPE_CHECKING

from anchored_nmt.errors import AnchoredError

if TYPE_CHECKING:
    from anchored_nmt.api import learn, train
    from anchored_nmt.translator import Translator

__all__ = ["AnchoredError", "Translator", "learn", "train"]
_LAZY = {"Translator": "translator", "learn": "api", "train": "api"}


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command line starts quickly.
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
