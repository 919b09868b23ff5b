"""Sources with their translations, grouped in documents, and the labels given to them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, split_into_blocks
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_aligned_lines, read_lines

_BLOCK_LINES = 5_000


@dataclass(frozen=True)
class Examples:
    sources: Sequence[str]
    translations: Sequence[str]
    lengths: Sequence[int] | None = None  # Each document's number of lines. By default a line is a document.

    def __post_init__(self) -> None:
        if not len(self.sources) == len(self.translations) == len(self.documents.tokens):
            raise ValueError("len(sources), len(translations) and sum(lengths) must be equal")

    @classmethod
    def read(
        cls, source: Path, translation: Path, documents: Path | None = None, encoding: str = "utf-8"
    ) -> "Examples":
        """`documents` names each line's document."""
        sources, translations, *names = read_aligned_lines([source, translation, *filter(None, [documents])], encoding)
        if not names:
            return cls(sources, translations)
        lengths: dict[str, int] = {}
        for name, lines in groupby(map(str.strip, names[0])):
            if not name or name in lengths:
                raise AnchoredError(
                    f"{documents}, line {sum(lengths.values()) + 1}: "
                    + (f"{name} came before; keep a document's lines together" if name else "blank; name its document")
                )
            lengths[name] = len(list(lines))
        return cls(sources, translations, list(lengths.values()))

    @cached_property
    def documents(self) -> RaggedArray:
        """The line indices of each document."""
        lengths = np.ones(len(self.sources), np.int64) if self.lengths is None else np.array(self.lengths, np.int64)
        return RaggedArray(np.arange(lengths.sum()), lengths)

    def iter_blocks(self) -> Iterator["Examples"]:
        """Yield whole documents in blocks of about `_BLOCK_LINES` lines, to bound memory."""
        for documents in filter(len, split_into_blocks(self.documents.lengths, _BLOCK_LINES)):
            block = self.documents[documents]
            lines = slice(block.tokens[0], block.tokens[-1] + 1)
            yield Examples(self.sources[lines], self.translations[lines], block.lengths.tolist())


def read_labels(path: Path, examples: Examples, encoding: str = "utf-8") -> np.ndarray:
    """One number a line. A spreadsheet's decimal comma, per cent sign and quotes are understood."""
    lines = [line.strip().strip('"').strip() for line in "\n".join(read_lines(path, encoding)).splitlines()]
    while lines and not lines[-1]:
        lines.pop()
    labels = np.array([_parse_label(line, f"{path}, line {line_number}") for line_number, line in enumerate(lines, 1)])
    if len(labels) != len(examples.documents):
        unit = "line of the source" if examples.lengths is None else "document"
        raise AnchoredError(
            f"{path}: has {len(labels):,} labels, not {len(examples.documents):,}; give one for each {unit}, in order"
        )
    return labels


def _parse_label(text: str, location: str) -> float:
    try:
        value = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise AnchoredError(f"{location}: {text[:40]!r} is not a number; give one number a line, with no header")
    return value / 100 if text.endswith("%") else value
