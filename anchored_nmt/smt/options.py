"""The translation options of a batch of sentences, and derivations over them."""

from dataclasses import dataclass, replace

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.smt.words import COPY_CLASSES


def compute_span_ids(starts: np.ndarray, lengths: np.ndarray | int = 1) -> np.ndarray:
    return starts * MAX_PHRASE_LENGTH + lengths - 1


@dataclass(frozen=True, kw_only=True)
class TranslationOptions:
    """The ids of `new_words` follow those of the SMT vocabulary."""

    source: RaggedArray
    arcs: RaggedArray  # A row of options for each span, by start and then by length.
    fillers: np.ndarray  # The options that may be inserted before any word.
    filler_mask: np.ndarray | None = None  # [source tokens, fillers]: true where insertion is forbidden.
    barriers: np.ndarray  # [source tokens]: as in a Lattice.
    targets: RaggedArray  # A row of words for each option.
    entries: np.ndarray  # [options]: each one's feature row, counting the phrase table's and then the extra ones.
    table_indices: np.ndarray  # Indices in the phrase table.
    extra_features: np.ndarray  # [extra options, OPTION_FEATURE_COUNT]
    new_words: list[str]
    lm_scales: np.ndarray  # [sentences]: a factor on the language models' weights.

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """[arcs]: each one's start in the source's tokens, and its length."""
        starts, lengths = np.divmod(self.arcs.row_of_token, MAX_PHRASE_LENGTH)
        return starts, lengths + 1

    def add_variants(self, targets: RaggedArray, original_ids: np.ndarray) -> tuple["TranslationOptions", np.ndarray]:
        """Return a copy with options that share the features of `original_ids`, and the new options' ids."""
        return self._append_options(targets, self.entries[original_ids])

    def add_options(self, targets: RaggedArray, features: np.ndarray) -> tuple["TranslationOptions", np.ndarray]:
        """Return a copy with more options, and their ids."""
        entries = len(self.table_indices) + len(self.extra_features) + np.arange(len(targets))
        return replace(self, extra_features=np.r_[self.extra_features, features])._append_options(targets, entries)

    def _append_options(self, targets: RaggedArray, entries: np.ndarray) -> tuple["TranslationOptions", np.ndarray]:
        extended = replace(
            self, targets=RaggedArray.concatenate([self.targets, targets]), entries=np.r_[self.entries, entries]
        )
        return extended, len(self.targets) + np.arange(len(targets))

    def add_arcs(self, spans: np.ndarray, options: np.ndarray, kept: np.ndarray | None = None) -> "TranslationOptions":
        """Return a copy with arcs from the span ids `spans` to `options`, after the arcs that are `kept`."""
        arcs = self.arcs if kept is None else self.arcs.filter_tokens(kept)
        order = np.argsort(spans, kind="stable")
        tokens = np.insert(arcs.tokens, (arcs.starts + arcs.lengths)[spans[order]], options[order])
        return replace(self, arcs=RaggedArray(tokens, arcs.lengths + np.bincount(spans, minlength=len(arcs))))


@dataclass(frozen=True)
class Derivations:
    """One derivation for each sentence."""

    options: RaggedArray  # In target order.
    starts: np.ndarray  # [steps]: where each one's span is in the source's tokens,
    lengths: np.ndarray  # and its length, which for a filler is 0.
    scores: np.ndarray  # [steps]: each one's option score, without the language models.
    words: RaggedArray
    origins: np.ndarray  # [words]: the index of the source token that each copies, if it is in COPY_CLASSES.

    @classmethod
    def from_search(
        cls, options: TranslationOptions, scores: np.ndarray, steps: np.ndarray, counts: np.ndarray
    ) -> "Derivations":
        """Convert the `steps` and `counts` that `search_in_threads` returns."""
        option_ids, starts, source = RaggedArray(steps[0], counts), steps[1], options.source
        targets = options.targets[option_ids.tokens]
        copies = np.r_[np.flatnonzero(np.isin(source.tokens, COPY_CLASSES)), 0]
        origins = copies[np.searchsorted(copies[:-1], starts)][targets.row_of_token]
        lengths = np.bincount(option_ids.row_of_token[targets.row_of_token], minlength=len(source))
        return cls(
            option_ids,
            starts,
            steps[2],
            scores[option_ids.tokens],
            RaggedArray(targets.tokens.astype(np.int64), lengths),
            origins,
        )

    def fill_copies(self, source: np.ndarray, target_values: np.ndarray | None = None) -> RaggedArray:
        """Return the word ids, or `target_values` in their place, with the `source` value for each copied word."""
        tokens = (self.words.tokens if target_values is None else target_values).copy()
        copies = np.isin(self.words.tokens, COPY_CLASSES)
        tokens[copies] = source[self.origins[copies]]
        return RaggedArray(tokens, self.words.lengths)
