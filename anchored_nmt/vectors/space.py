"""One language's words with their vectors, and the text format of word2vec, fastText, GloVe and MUSE."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, islice
from pathlib import Path

import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.vectors.scaling import normalize_rows

MAX_NUMBERS = 3_000_000_000
_BLOCK_LINES = 4_096
_WORD_END = re.compile("[ \t]+")  # A no-break space is part of a word.


@dataclass(frozen=True)
class Space:
    words: list[str]  # Most frequent first.
    vectors: np.ndarray  # [words, width]: float32, of unit length.

    def find_row(self, word: str) -> int | None:
        """Return the row of `word`, or else of the first word that differs only in case or Unicode form."""
        return self._exact_index.get(word, self._folded_index.get(fold_word(word)))

    @cached_property
    def _exact_index(self) -> dict[str, int]:
        return {
            word: row
            for row, word in enumerate(self.words)
            if fold_word(word) != word or self._folded_index[word] != row
        }

    @cached_property
    def _folded_index(self) -> dict[str, int]:
        return {fold_word(self.words[row]): row for row in reversed(range(len(self.words)))}


def fold_word(word: str) -> str:
    """Lower-case `word`, and normalize its whitespace and Unicode form as the dictionary readers do."""
    folded = unicodedata.normalize("NFC", " ".join(word.lower().split()))
    return word if folded == word else folded  # Reusing the same object saves memory.


def read_vectors(path: Path, max_word_count: int | None = None, encoding: str = "utf-8") -> Space:
    """Read the first `max_word_count` words. A repeated word keeps its first vector, and zero vectors are skipped."""
    lines = (
        (line_number, line.strip(" \t"))
        for line_number, line in enumerate(read_lines(path, encoding), 1)
        if line.strip()
    )
    first_lines = list(islice(lines, 1))
    if not first_lines:
        raise AnchoredError(f"{path}: the file is empty; give a .vec file, with a word and its numbers on each line")
    fields = _WORD_END.split(first_lines[0][1])
    declared_count, width = None, len(fields) - 1
    if len(fields) == 2 and all(field.isascii() and field.isdigit() for field in fields):
        (declared_count, width), first_lines = map(int, fields), []
    if not width:
        raise _build_line_error(path, 1, "some")
    words: dict[str, None] = {}
    vectors, count = np.zeros((0, width), np.float32), 0
    for block in batched(islice(chain(first_lines, lines), max_word_count), _BLOCK_LINES):
        count += len(block)
        if count * width > MAX_NUMBERS:
            raise AnchoredError(f"{path}: over {MAX_NUMBERS:,} numbers; keep the commonest words with --max-words")
        names, values = _parse_block(path, block, width)
        kept_indices, previous_count = [], len(words)
        for index in np.flatnonzero(values.any(1)).tolist():
            if names[index] not in words:
                words[names[index]] = None
                kept_indices.append(index)
        vectors.resize((len(words), width), refcheck=False)  # In place, to avoid a second copy in memory.
        vectors[previous_count:] = normalize_rows(values[kept_indices])
    if declared_count is not None and count < min(declared_count, max_word_count or declared_count):
        raise AnchoredError(
            f"{path}: has {count:,} of the {declared_count:,} words declared on line 1; fetch it again, or fix line 1"
        )
    if not words:
        raise AnchoredError(f"{path}: contains no vectors; give a .vec file, with a word and its numbers on each line")
    return Space(list(words), vectors)


def _parse_block(path: Path, block: Sequence[tuple[int, str]], width: int) -> tuple[list[str], np.ndarray]:
    parts = [_WORD_END.split(line, 1) for _, line in block]
    values = _parse_floats([part[-1] for part in parts], width)
    if values is not None:
        return [part[0] for part in parts], values
    # Some published files have words with spaces in them, so the numbers are counted from the line's end.
    names, rows = [], []
    for line_number, line in block:
        fields = _WORD_END.split(line)
        row = _parse_floats([" ".join(fields[-width:])], width) if len(fields) > width else None
        if row is None or (re.fullmatch(r"-?\d+\.\d+(e-?\d+)?", fields[-width - 1]) and len(fields) > width + 1):
            raise _build_line_error(path, line_number, width)
        names.append(" ".join(fields[:-width]))
        rows.append(row)
    return names, np.concatenate(rows)


def _parse_floats(lines: list[str], width: int) -> np.ndarray | None:
    try:
        values = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(lines), width) and np.isfinite(values).all() else None


def _build_line_error(path: Path, line_number: int, width: object) -> AnchoredError:
    return AnchoredError(
        f"{path}, line {line_number}: not a word and {width} finite numbers; fix it, or re-export the vectors as text"
    )
