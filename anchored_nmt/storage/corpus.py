"""A corpus of token ids on disk: NAME.tokens holds the rows end to end, and NAME.offsets where each starts."""

from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans


class Corpus:
    def __init__(self, directory: Path, name: str, vocabulary_size: int) -> None:
        self._tokens, self._offsets = directory / f"{name}.tokens", directory / f"{name}.offsets"
        self._dtype = np.dtype("<u2" if vocabulary_size <= 2**16 else "<u4")

    def __len__(self) -> int:
        return self._offsets.stat().st_size // 8 - 1 if self._offsets.exists() else 0

    @property
    def token_count(self) -> int:
        return self._tokens.stat().st_size // self._dtype.itemsize if self._tokens.exists() else 0

    def append(self, rows: RaggedArray) -> None:
        offsets = self.token_count + np.cumsum(np.r_[0, rows.lengths])
        with self._offsets.open("ab") as stream:
            stream.write(offsets[1 if stream.tell() else 0 :].astype("<i8").tobytes())
        with self._tokens.open("ab") as stream:
            stream.write(rows.tokens.astype(self._dtype).tobytes())

    def __getitem__(self, rows: np.ndarray) -> RaggedArray:
        # Mapped anew for each read, so that pages already read stop counting toward this process's memory.
        offsets = np.asarray(np.memmap(self._offsets, "<i8", "r"))
        starts = offsets[rows]
        lengths = offsets[rows + 1] - starts
        tokens = np.asarray(np.memmap(self._tokens, self._dtype, "r"))
        return RaggedArray(tokens[expand_spans(starts, lengths)].astype(np.int64), lengths)

    def sample_rows(self, max_rows: int) -> RaggedArray:
        """Return at most `max_rows` evenly spaced rows."""
        rows = np.arange(0, len(self), -(-len(self) // max_rows))
        # A single read would map nearly all of the file.
        return RaggedArray.concatenate([self[part] for part in np.array_split(rows, 32)])
