"""The search band for sentence alignment, which keeps time and memory linear in the document's length."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchored_nmt.arrays.ragged import expand_spans
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.tables import Tables


@dataclass(frozen=True, kw_only=True)
class BandConfig:
    candidates_per_sentence: int = 30  # Approximate number of pairs scored as anchor points.
    min_link_probability: float = 0.1  # A weaker link proposes no anchor point.
    min_score: float = 3.0  # In nats, for an anchor point.
    min_score_ratio: float = 0.5  # To its sentences' best scores. A repeated passage has several good matches.
    anchor_tolerance: int = 3  # Sentences by which the alignment may miss an anchor point.
    max_deviation: int = 60  # In sentences, from the straight line between two anchor points.


@dataclass(frozen=True)
class Band:
    """Cells (i, j), each meaning that i sentences of the first text and j of the second are consumed."""

    lows: np.ndarray  # [first text's sentences + 1]: the minimum j for each i.
    widths: np.ndarray

    @classmethod
    def from_anchor_points(cls, points: np.ndarray, sizes: tuple[int, int], config: BandConfig) -> "Band":
        """`points` is [2, points], increasing in both rows. `sizes` are the texts' sentence counts."""
        firsts, seconds = (np.r_[0, indices + 0.5, size] for indices, size in zip(points, sizes, strict=True))
        rows = np.arange(sizes[0] + 1)
        earlier, later = (
            np.maximum(rows - config.anchor_tolerance, 0),
            np.minimum(rows + config.anchor_tolerance, sizes[0]),
        )
        before, after = seconds[np.searchsorted(firsts, earlier, "right") - 1], seconds[np.searchsorted(firsts, later)]
        lows = np.maximum(before, np.interp(earlier, firsts, seconds) - config.max_deviation) - config.anchor_tolerance
        highs = np.minimum(after, np.interp(later, firsts, seconds) + config.max_deviation) + config.anchor_tolerance
        lows, highs = (np.clip(edge, 0, sizes[1]).astype(np.int64) for edge in (lows, highs))
        return cls(lows, highs - lows + 1)

    @cached_property
    def cells(self) -> np.ndarray:
        """[2, cells], by i and then j. The first is the start of both texts, and the last their end."""
        return np.stack([np.repeat(np.arange(len(self.lows)), self.widths), expand_spans(self.lows, self.widths)])

    def find_predecessors(self, shape: tuple[int, int]) -> np.ndarray:
        """[cells]: the index of each cell's predecessor by a bead of this `shape`, or -1 if outside the band."""
        rows = self.cells[0] - shape[0]
        offsets = self.cells[1] - shape[1] - self.lows[np.maximum(rows, 0)]
        inside = (rows >= 0) & (offsets >= 0) & (offsets < self.widths[np.maximum(rows, 0)])
        return np.where(inside, (np.cumsum(self.widths) - self.widths)[np.maximum(rows, 0)] + offsets, -1)


def find_rare_link_pairs(bitext: Bitext, tables: Tables, config: BandConfig) -> Beads:
    """Return the sentence pairs, from anywhere in the texts, that contain the two stems of a rare link."""
    first, second = bitext.texts
    lefts, rights = (tables[0].minimum(tables[1].T) >= config.min_link_probability).nonzero()
    costs = first.bags.sum(0, float)[lefts] * second.bags.sum(0, float)[rights]
    order = np.argsort(costs, kind="stable")
    rarest = order[np.cumsum(costs[order]) <= config.candidates_per_sentence * max(len(first), len(second))]
    shared = first.bags[:, lefts[rarest]] @ second.bags[:, rights[rarest]].T
    return Beads.from_index_pairs(*np.array(shared.nonzero(), np.int64))


def select_anchor_points(beads: Beads, scores: np.ndarray, config: BandConfig) -> np.ndarray:
    """[2, points]: the longest chain of high-scoring beads that is monotone in both texts."""
    is_confident = scores >= config.min_score
    for sentences in beads.starts:
        best = np.zeros(sentences.max(initial=0) + 1)
        np.maximum.at(best, sentences, scores)
        is_confident &= scores >= config.min_score_ratio * best[sentences]
    firsts, seconds = points = beads.starts[:, is_confident]
    points = points[:, np.lexsort((-seconds, firsts))]  # So that no chain repeats a first sentence.
    return points[:, find_longest_increasing(points[1].tolist())]


def find_longest_increasing(values: list[int]) -> list[int]:
    """Return the indices of a longest increasing subsequence, by patience sorting."""
    ends: list[int] = []  # For each length, the index of the smallest value that ends a subsequence of that length.
    previous = []
    for index, value in enumerate(values):
        length = bisect_left(ends, value, key=values.__getitem__)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    indices = ends[-1:]
    while indices and previous[indices[-1]] >= 0:
        indices.append(previous[indices[-1]])
    return indices[::-1]
