"""Scoring systems on several metrics, with paired bootstrap intervals, flags and one ranking."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from anchored_nmt.arrays.ragged import split_into_blocks
from anchored_nmt.errors import AnchoredError
from anchored_nmt.evaluation.flags import FlagDetector
from anchored_nmt.evaluation.metrics import Metric, Segment, build_standard_metrics
from anchored_nmt.text.codes import check_code, get_primary_code
from anchored_nmt.workers import WorkerPool

RESAMPLES = 1_000
MAX_LINE_CHARACTERS = 10_000
_JOB_CHARACTERS = 30_000

Interval = tuple[float, float]


@dataclass(frozen=True)
class System:
    name: Annotated[str, "name"]
    scores: Annotated[dict[str, float], "scores"]
    average_rank: Annotated[float, "average_rank"]
    flags: Annotated[list[str], "flags"]
    # For each flag, the 1-based numbers of the flagged lines.
    flagged_lines: Annotated[dict[str, list[int]], "flagged_lines"]
    # 95% confidence interval of each score.
    intervals: Annotated[dict[str, Interval], "intervals"]
    # 95% confidence interval of each score minus the top system's, on the same resamples.
    differences: Annotated[dict[str, Interval], "differences"]


@dataclass(frozen=True)
class Comparison:
    systems: Annotated[list[System], "systems"]  # Best first.
    signatures: Annotated[dict[str, str], "signatures"]


def evaluate(
    outputs: Mapping[str, Sequence[str]],
    reference: Sequence[str] | Mapping[str, Sequence[str]],
    language: str,
    source: Sequence[str] | None = None,
    *,
    lowercase: bool = False,
    tokeniser: str | None = None,
    more_metrics: Sequence[Metric] = (),
    processes: int = 1,
) -> Comparison:
    """`outputs` maps system names to lines. `reference` may be such a mapping too, for multiple references.

    On each metric, flagged systems rank below all the others.
    """
    check_code(language)
    named_references = reference if isinstance(reference, Mapping) else {"the reference": reference}
    for name, lines in (named_references or {"the reference": []}).items():
        if not any(line.strip() for line in lines):
            raise AnchoredError(f"{name} holds no text; give a human translation of each line")
    line_count = min(map(len, named_references.values()))
    references = [_validate_lines(name, lines, line_count) for name, lines in named_references.items()]
    source = None if source is None else _validate_lines("the source", source, line_count)
    texts = {name: _validate_lines(name, lines, line_count) for name, lines in outputs.items()}
    for metric in more_metrics:
        if metric.needs_source and not any(line.strip() for line in source or ()):
            raise AnchoredError(f"{metric.name} compares a translation with its original; give that as --source FILE")
    segments, segment_indices = _deduplicate_segments(texts, references, source or [""] * line_count)
    metrics = [
        *build_standard_metrics(segments, references, get_primary_code(language), lowercase, tokeniser),
        *more_metrics,
    ]
    with WorkerPool(processes) as workers:
        statistics = [_compute_statistics(metric, segments, workers)[segment_indices] for metric in metrics]
    detectors = [FlagDetector(reference_lines, source) for reference_lines in references]
    flags = [_intersect_flags([detector.detect_flags(text) for detector in detectors]) for text in texts.values()]
    # [systems, metrics], and then with a last axis of resamples.
    scores = np.array(
        [
            list(map(metric.score, metric_statistics.sum(1)))
            for metric, metric_statistics in zip(metrics, statistics, strict=True)
        ]
    ).T
    resampled = _compute_bootstrap_scores(metrics, statistics)
    signed_scores = scores * [-1 if metric.lower_is_better else 1 for metric in metrics]
    ranks = _compute_ranks(signed_scores, np.array(list(map(bool, flags)))).mean(1)
    order, names = np.argsort(ranks, kind="stable").tolist(), [metric.name for metric in metrics]

    def compute_intervals(values: np.ndarray) -> dict[str, Interval]:
        return dict(zip(names, map(tuple, np.quantile(values, (0.025, 0.975), axis=1).T.tolist()), strict=True))

    systems = [
        System(
            name=list(outputs)[index],
            scores=dict(zip(names, scores[index].tolist(), strict=True)),
            average_rank=float(ranks[index]),
            flags=list(flags[index]),
            flagged_lines=flags[index],
            intervals=compute_intervals(resampled[index]),
            differences=compute_intervals(resampled[index] - resampled[order[0]]),
        )
        for index in order
    ]
    return Comparison(systems, {metric.name: metric.signature for metric in metrics})


def _validate_lines(name: str, lines: Sequence[str], line_count: int) -> list[str]:
    """Return `lines` in NFC. Blank lines after `line_count`, which editors add, are dropped."""
    if len(lines) < line_count or any(line.strip() for line in lines[line_count:]):
        raise AnchoredError(
            f"{name} has {len(lines):,} lines and the reference {line_count:,}; line N of each must match"
        )
    for line_number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise AnchoredError(
                f"{name}, line {line_number}: over {MAX_LINE_CHARACTERS:,} characters; score sentences or paragraphs"
            )
    return [unicodedata.normalize("NFC", line) for line in lines[:line_count]]


def _deduplicate_segments(
    texts: Mapping[str, list[str]], references: list[list[str]], source: Sequence[str]
) -> tuple[list[Segment], np.ndarray]:
    """Return the distinct segments, so that each is scored once, and each line's segment index: [systems, lines]."""
    segment_ids: dict[Segment, int] = {}
    segment_indices = [
        [
            segment_ids.setdefault(Segment(lines[row], line_references, source[row], name, row + 1), len(segment_ids))
            for name, lines in texts.items()
        ]
        for row, line_references in enumerate(zip(*references, strict=True))
    ]
    return list(segment_ids), np.array(segment_indices).T


def _compute_statistics(metric: Metric, segments: list[Segment], workers: WorkerPool) -> np.ndarray:
    """[segments, statistics]"""
    if not metric.parallel:
        return metric.compute_statistics(segments)
    sizes = np.array([len(segment.hypothesis) + len(segment.references[0]) for segment in segments])
    jobs = ((segments[rows[0] : rows[-1] + 1],) for rows in split_into_blocks(sizes, _JOB_CHARACTERS))
    return np.concatenate(list(workers.map(metric.compute_statistics, jobs)))


def _intersect_flags(flags_by_reference: list[dict[str, list[int]]]) -> dict[str, list[int]]:
    """Return the flags raised against every reference, each with its shortest list of line numbers."""
    flags = [
        flag for flag in flags_by_reference[0] if all(flag in flagged_lines for flagged_lines in flags_by_reference)
    ]
    return {flag: min((flagged_lines[flag] for flagged_lines in flags_by_reference), key=len) for flag in flags}


def _compute_bootstrap_scores(metrics: list[Metric], statistics: list[np.ndarray]) -> np.ndarray:
    """Scores on lines drawn with replacement, the same for every system: [systems, metrics, resamples]."""
    rng, (systems, lines, _) = np.random.default_rng(0), statistics[0].shape
    scores = np.empty((systems, len(metrics), RESAMPLES))
    for resample in range(RESAMPLES):
        counts = np.bincount(rng.integers(lines, size=lines), minlength=lines).astype(float)
        for index, (metric, metric_statistics) in enumerate(zip(metrics, statistics, strict=True)):
            scores[:, index, resample] = list(map(metric.score, counts @ metric_statistics))
    return scores


def _compute_ranks(signed_scores: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Return each system's 1-based rank on each metric. Ties get their mean rank."""
    flag_differences = np.subtract.outer(flagged.astype(int), flagged)[:, :, None]
    # 1 where the first ranks lower.
    comparisons = np.where(flag_differences, flag_differences, np.sign(signed_scores - signed_scores[:, None]))
    return (len(signed_scores) + 1 + comparisons.sum(1)) / 2
