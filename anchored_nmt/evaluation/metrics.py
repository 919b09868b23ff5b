"""sacreBLEU's metrics, configured for a language, as additive per-segment statistics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Protocol

import numpy as np
from sacrebleu.metrics import TER
from sacrebleu.metrics.base import Metric as SacreMetric

from anchored_nmt.errors import AnchoredError
from anchored_nmt.evaluation.ngrams import FastBLEU, FastCHRF
from anchored_nmt.evaluation.tokenisers import choose_tokenisers, segment_words

_TOKENISERS = ("13a", "intl", "zh", "char", "ja-mecab", "ko-mecab", "none")
_MIN_NUMBA_COST = 10**9  # Sum of cubed byte lengths. Below this, sacreBLEU's TER finishes before Numba loads.


@dataclass(frozen=True, slots=True)
class Segment:
    """One line of a system's output, with its references and source."""

    hypothesis: str
    references: tuple[str, ...]
    source: str  # Blank if none was given.
    system: str = field(compare=False)  # The first system with this hypothesis.
    line_number: int = field(compare=False)  # 1-based.

    @property
    def location(self) -> str:
        return f"{self.system}, line {self.line_number}"


class Metric(Protocol):
    name: str
    lower_is_better: bool
    parallel: bool  # Whether it gains from being run in several processes. If not, it gets all segments at once.
    needs_source: bool

    @property
    def signature(self) -> str: ...

    def compute_statistics(self, segments: Sequence[Segment]) -> np.ndarray:
        """[segments, statistics]"""

    def score(self, totals: np.ndarray) -> float: ...


class MeanMetric(ABC):
    """A neural metric: a system's score is the mean of its segment scores."""

    lower_is_better = parallel = False

    @abstractmethod
    def score_lines(self, segments: Sequence[Segment]) -> Sequence[float]: ...

    def compute_statistics(self, segments: Sequence[Segment]) -> np.ndarray:
        return np.column_stack([self.score_lines(segments), np.ones(len(segments))])

    def score(self, totals: np.ndarray) -> float:
        return float(totals[0] / totals[1])


@dataclass
class _SacreBleuAdapter:
    name: str
    metric: SacreMetric
    reference_count: int
    lower_is_better: bool = False
    word_segmentation: str | None = None  # For scripts without spaces; see `segment_words`.
    parallel: bool = True
    needs_source: bool = False

    @property
    def signature(self) -> str:
        self.metric.num_refs = self.reference_count
        return self.metric.get_signature().format() + (
            f"|words:{self.word_segmentation}" if self.word_segmentation else ""
        )

    def compute_statistics(self, segments: Sequence[Segment]) -> np.ndarray:
        streams: list[Sequence[str]] = list(
            zip(*((segment.hypothesis, *segment.references) for segment in segments), strict=True)
        )
        if self.word_segmentation:
            streams = [[segment_words(line, self.word_segmentation) for line in stream] for stream in streams]
        # sacreBLEU's own significance tests use these two methods, but give no interval for a difference.
        return np.array(self.metric._extract_corpus_statistics(streams[0], streams[1:]), float)

    def score(self, totals: np.ndarray) -> float:
        return self.metric._compute_score_from_stats(totals.tolist()).score


def build_standard_metrics(
    segments: Sequence[Segment],
    references: Sequence[Sequence[str]],
    language: str,
    lowercase: bool,
    tokeniser: str | None,
) -> list[Metric]:
    """BLEU, chrF and TER. As in sacreBLEU, TER always ignores case."""
    defaults = choose_tokenisers([line for reference in references for line in reference], language)
    if tokeniser not in (None, *_TOKENISERS):
        raise AnchoredError(f"--tokenize {tokeniser}: choose from {', '.join(_TOKENISERS)}")
    try:
        bleu_metric = FastBLEU(lowercase=lowercase, tokenize=tokeniser or defaults.bleu, force=True)
    except RuntimeError as error:
        raise AnchoredError(f"--tokenize {tokeniser} needs MeCab: pip install 'sacrebleu[{tokeniser!s:.2}]'") from error
    reference_count, asian, word_segmentation = (
        len(references),
        defaults.ter == "asian",
        defaults.ter if defaults.ter in ("icu", "char") else None,
    )
    return [
        _SacreBleuAdapter("BLEU", bleu_metric, reference_count),
        _SacreBleuAdapter("chrF", FastCHRF(lowercase=lowercase), reference_count),
        _SacreBleuAdapter(
            "TER",
            _select_ter_class(segments)(normalized=asian, asian_support=asian),
            reference_count,
            lower_is_better=True,
            word_segmentation=word_segmentation,
        ),
    ]


def _select_ter_class(segments: Sequence[Segment]) -> type[TER]:
    costs = (
        len((segment.hypothesis + reference).encode()) ** 3 for segment in segments for reference in segment.references
    )
    if all(total < _MIN_NUMBA_COST for total in accumulate(costs)):
        return TER
    from anchored_nmt.evaluation.ter import FastTER

    return FastTER


def choose_bleu_tokeniser(references: Sequence[str], language: str) -> str:
    return choose_tokenisers(references, language).bleu


def compute_bleu(
    hypotheses: Sequence[str], references: Sequence[str], tokeniser: str, lowercase: bool = False
) -> float:
    return float(FastBLEU(lowercase=lowercase, tokenize=tokeniser).corpus_score(hypotheses, [references]).score)


def compute_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Return the case-insensitive corpus chrF, from 0 to 100."""
    return float(FastCHRF(lowercase=True).corpus_score(hypotheses, [references]).score)


def compute_sentence_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """Return the case-insensitive chrF of each hypothesis, from 0 to 100."""
    metric = FastCHRF(lowercase=True)
    statistics = metric._extract_corpus_statistics(hypotheses, [references])
    return np.array(list(map(metric._compute_f_score, statistics.tolist())))
