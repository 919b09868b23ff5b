"""The interface between the pipeline and a translation engine.

An engine is one module and one entry point in the group `anchored_nmt.engines`. The entry point names a callable,
which takes an `EngineContext` and the source language's code, and returns the `Engine`.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from anchored_nmt.alignment.links import Alignment
from anchored_nmt.codec.codec import Codec
from anchored_nmt.markup.segmenter import SourceSentence
from anchored_nmt.storage.model_directory import ModelDirectory

__all__ = ["Alignment", "DecodingOptions", "Engine", "EngineContext", "Hypothesis", "SourceSentence"]

# A key of `Hypothesis.scores`: the fraction of the sentence's content that is omitted or inserted.
ADEQUACY_ERROR = "adequacy_error"


@dataclass(frozen=True, kw_only=True)
class DecodingOptions:
    beam_size: int | None = None  # None is the engine's default.


@dataclass(frozen=True)
class Hypothesis:
    text: str  # Cased and detokenised, with each of the source's masks once.
    alignment: Alignment | None = None  # With None, callers estimate one from the dictionary.
    scores: dict[str, float] = field(default_factory=dict)


class Engine(Protocol):
    """Translates in one direction.

    One that works in a forked process may set `is_fork_safe = True`, and `translate` then runs it on every core.
    """

    name: str  # Reported as `SentenceDraft.engine`.

    def translate_batch(self, sentences: list[SourceSentence], options: DecodingOptions) -> list[Hypothesis]:
        """Return one hypothesis for each sentence."""


@dataclass(frozen=True, kw_only=True)
class EngineContext:
    """The loaded model, which the engines of both directions share."""

    model_directory: ModelDirectory
    codec: Codec
    device: str = "auto"
    options: dict[str, Any] = field(default_factory=dict)  # For a student's backend.
    cache: dict[str, Any] = field(default_factory=dict)  # By engine name: what both directions should load once.
