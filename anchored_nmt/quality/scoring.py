"""Scoring translations with either kind of model: a fitted estimator, or a run's confidence."""

from collections.abc import Iterable
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.quality.confidence import Confidence
from anchored_nmt.quality.estimator import METADATA_FILE, Estimator
from anchored_nmt.quality.examples import Examples


def score_examples(model: Path, examples: Examples, to: str | None, device: str) -> Iterable[float]:
    if not (model / METADATA_FILE).is_file():
        return Confidence.load(model, device=device).score(examples, to)
    estimator = Estimator.load(model, device)
    if estimator.metadata.is_document_level and examples.lengths is None:
        raise AnchoredError(f"{model}: was fitted to documents; name each line's document with --documents")
    return estimator.score(examples)
