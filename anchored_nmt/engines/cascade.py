"""Running engines in order: each one translates the sentences whose earlier hypotheses were rejected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

from anchored_nmt.engines.protocol import DecodingOptions, Engine, Hypothesis, SourceSentence

Acceptor = Callable[[list[SourceSentence], list[Hypothesis]], list[bool]]


@dataclass(frozen=True)
class EngineOutput:
    engine_name: str
    hypothesis: Hypothesis


def run_cascade(
    engines: Sequence[Engine], sentences: list[SourceSentence], options: DecodingOptions, accept: Acceptor
) -> list[EngineOutput]:
    """The last engine's hypotheses are always accepted."""
    if not sentences:
        return []
    engine, *fallback_engines = engines
    hypotheses = engine.translate_batch(sentences, options)
    accepted = accept(sentences, hypotheses) if fallback_engines else [True] * len(sentences)
    rejected_sentences = list(compress(sentences, (not is_accepted for is_accepted in accepted)))
    replacements = iter(run_cascade(fallback_engines, rejected_sentences, options, accept))
    return [
        EngineOutput(engine.name, hypothesis) if is_accepted else next(replacements)
        for hypothesis, is_accepted in zip(hypotheses, accepted, strict=True)
    ]
