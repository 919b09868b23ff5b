"""Tokenisation and lattices of source windows, cached, and computed in batches to amortise NumPy's call overhead.

Each result depends only on its own window's words, so prefetching cannot change any output.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.smt.incremental import ClauseLattice, LatticeBatch
from anchored_nmt.text.words import join_words

Words = tuple[str, ...]
_MAX_CACHED_CLAUSES, _MAX_CACHED_LATTICES = 10_000, 256
# The decoder's negation constraints read three tokens past the end of a row, into the batch's next row.
_ROW_SEPARATOR = Clause([","] * 3, [])


class _PrefetchingCache[Value]:
    def __init__(self, compute_batch: Callable[[list[Words]], Iterable[Value]], max_size: int) -> None:
        self._compute_batch, self._max_size = compute_batch, max_size
        self._values: dict[Words, Value] = {}

    def get_values(self, keys: list[Words], prefetch_keys: Iterable[Words] = ()) -> list[Value]:
        """`prefetch_keys` is iterated only on a cache miss."""
        values = self._values
        if not all(key in values for key in keys):
            all_keys = dict.fromkeys(chain(keys, prefetch_keys))
            missing = [key for key in all_keys if key not in values]
            if len(values) + len(missing) > self._max_size:
                self._values = values = {key: values[key] for key in all_keys if key in values}
            values.update(zip(missing, self._compute_batch(missing), strict=True))
        return [values[key] for key in keys]


class WindowAnalyzer:
    def __init__(self, engine: PhraseBasedEngine) -> None:
        self._codec, self._language = engine.codec, engine.source_language
        self._decoder = engine.codec.get_clause_decoder(engine.source_language)
        self._pointer = self._decoder.create_pointer_decoder(engine.pointer_weights) if engine.pointer_weights else None
        self.clauses = _PrefetchingCache(self._tokenize_windows, _MAX_CACHED_CLAUSES)
        self.lattices = _PrefetchingCache(self._build_lattices, _MAX_CACHED_LATTICES)

    def _tokenize_windows(self, windows: list[Words]) -> list[Clause]:
        return self._codec.build_smt_clauses(list(map(join_words, windows)), self._language)

    def _build_lattices(self, windows: list[Words]) -> Iterator[ClauseLattice]:
        rows, find_negations = list[Clause](), self._codec.pair.semantic_analysers[self._language].find_negations
        for clause in self.clauses.get_values(windows):
            is_isolated = len(windows) > 1 and find_negations(clause.words)
            rows += [_ROW_SEPARATOR, clause, _ROW_SEPARATOR] if is_isolated else [clause]
        batch = LatticeBatch(self._decoder, self._pointer, rows)
        return (ClauseLattice(batch, row, clause) for row, clause in enumerate(rows) if clause is not _ROW_SEPARATOR)
