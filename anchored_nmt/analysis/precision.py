"""Precision at k of word translation retrieval, by CSLS and by cosine."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.vectors.csls import compute_csls_ranks, compute_ranks
from anchored_nmt.vectors.neighbours import find_nearest

CUTOFFS = (1, 5, 10)


@dataclass(frozen=True)
class Precision:
    csls: Annotated[dict[int, float], "csls"]  # By cutoff, as a fraction of the words scored.
    cosine: Annotated[dict[int, float], "cosine"]
    coverage: Annotated[float, "coverage"]  # The fraction of test headwords that could be scored.
    word_count: Annotated[int, "words"]  # The number of headwords scored.
    excluded_count: Annotated[int, "taught"]  # Headwords excluded because training had a translation of them.

    @property
    def rows(self) -> list[list[str]]:
        """The table's header and rows."""
        measures = {"CSLS": self.csls, "cosine": self.cosine}
        rows = [[name, *(f"{fraction:.1%}" for fraction in fractions.values())] for name, fractions in measures.items()]
        return [["Neighbours by", *(f"P@{cutoff}" for cutoff in CUTOFFS)], *rows]


def precision(spaces: Spaces, test: Iterable[Pair] | None = None) -> Precision:
    """Score the `test` pairs, or else a run's held-out entries."""
    translations = defaultdict(list)
    for word, translation in spaces.held_out if test is None else test:
        translations[word].append(translation)
    if not translations:
        raise AnchoredError("no entries to score; give --dictionary, or a run that was trained with --hold-out")
    unseen_words = [word for word in translations if not spaces.is_seen_in_training(word)]
    if not unseen_words:
        raise AnchoredError("the run was trained with all of these headwords; train one with --hold-out")
    scored = [
        (row, target_rows)
        for word in unseen_words
        if (row := spaces.source.find_row(word)) is not None
        and (
            target_rows := [
                target_row for target_row in map(spaces.target.find_row, translations[word]) if target_row is not None
            ]
        )
    ]
    if not scored:
        raise AnchoredError("no entry has a vector for both its words; check the order of the two languages")
    queries, keys = spaces.source.vectors[[row for row, _ in scored]], spaces.target.vectors
    answers, max_cutoff = RaggedArray.from_lists([target_rows for _, target_rows in scored]), max(CUTOFFS)
    return Precision(
        csls=_compute_precisions(compute_csls_ranks(queries, keys, answers, max_cutoff, spaces.source.vectors)),
        cosine=_compute_precisions(compute_ranks(find_nearest(queries, keys, max_cutoff)[1], answers, max_cutoff)),
        coverage=len(scored) / len(unseen_words),
        word_count=len(scored),
        excluded_count=len(translations) - len(unseen_words),
    )


def _compute_precisions(answer_ranks: np.ndarray) -> dict[int, float]:
    return {cutoff: float(np.mean(answer_ranks < cutoff)) for cutoff in CUTOFFS}
