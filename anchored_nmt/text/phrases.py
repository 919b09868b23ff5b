"""Longest-match search for multi-word phrases in ragged arrays of word ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import WordTable, vectorise_predicate
from anchored_nmt.text.words import SPACE, find_unspaced


def extend_key(phrase: str, key: str) -> str:
    """Append a word's `key` to `phrase`. Unspaced words are concatenated, since their boundaries depend on context."""
    if not phrase or not key or key == SPACE:
        return phrase or key
    return phrase + key if not key.isascii() and find_unspaced(phrase[-1] + key[0]) else f"{phrase} {key}"


def build_phrase_key(keys: Iterable[str]) -> str:
    return reduce(extend_key, keys, "")


class PhraseMatcher:
    """Matches phrases of two or more words of `table`, compared by `key`, or by surface form if that is None."""

    def __init__(self, table: WordTable, phrases: Iterable[str], key: Callable[[str], str] | None = None) -> None:
        self._table, self._phrases, self._key = table, frozenset(phrases), key or str
        self._extend = extend_key if key else "{} {}".format
        self._prefixes = prefixes = frozenset(_generate_prefixes(self._phrases))
        self._is_prefix = vectorise_predicate(table, lambda word: (key or str)(word) in prefixes)

    def find_matches(self, rows: RaggedArray) -> tuple[np.ndarray, np.ndarray]:
        """Return the starts in `rows.tokens` and the lengths of the leftmost-longest non-overlapping matches."""
        match_lengths = self._find_longest_matches(rows)
        match_starts, end = [], 0
        for start, length in zip(
            np.flatnonzero(match_lengths).tolist(), match_lengths[match_lengths > 0].tolist(), strict=True
        ):
            if start >= end:
                match_starts.append(start)
                end = start + length
        return np.array(match_starts, np.int64), match_lengths[match_starts]

    def _find_longest_matches(self, rows: RaggedArray) -> np.ndarray:
        """Return the longest match length at each token. Candidates with equal prefixes share an entry of `texts`."""
        match_lengths, words, key = np.zeros(len(rows.tokens), np.int64), self._table.words, self._key
        remaining_lengths = rows.lengths[rows.row_of_token] - rows.positions
        starts, length = np.flatnonzero(self._is_prefix(rows.tokens)), 1
        unique_ids, text_indices = np.unique(rows.tokens[starts], return_inverse=True)
        texts: Sequence[str] = [key(words[word]) for word in unique_ids.tolist()]
        while (
            is_active := _build_membership_mask(texts, self._prefixes)[text_indices]
            & (remaining_lengths[starts] > length)
        ).any():
            starts = starts[is_active]
            pairs, text_indices = np.unique(
                text_indices[is_active] << 32 | rows.tokens[starts + length], return_inverse=True
            )
            texts = [self._extend(texts[pair >> 32], key(words[pair & 2**32 - 1])) for pair in pairs.tolist()]
            length += 1
            match_lengths[starts[_build_membership_mask(texts, self._phrases)[text_indices]]] = length
        return match_lengths

    def merge_matches(
        self, rows: RaggedArray, allowed: np.ndarray | None = None, needed: np.ndarray | None = None
    ) -> tuple[RaggedArray, np.ndarray]:
        """Return `rows` with each match merged into one space-separated word, and each word's index in `rows.tokens`.

        All of a match's words must be `allowed`, and at least one `needed`.
        """
        (starts, lengths), table = self.find_matches(rows), self._table
        for flags, expected in (None if allowed is None else ~allowed, False), (needed, True):
            if flags is not None:
                totals = np.r_[0, np.cumsum(flags)]
                is_valid = (totals[starts + lengths] > totals[starts]) == expected
                starts, lengths = starts[is_valid], lengths[is_valid]
        tokens, keep_mask = rows.tokens.copy(), np.ones(len(rows.tokens), bool)
        tokens[starts] = table.encode_words(
            map(" ".join, table.decode_ids(RaggedArray(tokens[expand_spans(starts, lengths)], lengths)))
        )
        keep_mask[expand_spans(starts + 1, lengths - 1)] = False
        return RaggedArray(tokens, rows.lengths).filter_tokens(keep_mask), np.flatnonzero(keep_mask)


def _build_membership_mask(texts: Sequence[str], members: frozenset[str]) -> np.ndarray:
    return np.array([text in members for text in texts], bool)


def _generate_prefixes(phrases: Iterable[str]) -> Iterator[str]:
    for phrase in phrases:
        if not phrase.isascii() and find_unspaced(phrase):
            yield from (phrase[:end] for end in range(1, len(phrase)))
        elif " " in phrase:
            while phrase := phrase.rpartition(" ")[0]:
                yield phrase
