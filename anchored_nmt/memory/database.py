"""The translation memory: human translations, stored for exact-match lookup.

SQLite makes opening time independent of size, and keeps each correction atomic if the process is killed.
"""

import os
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path
from urllib.parse import quote

import regex

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import UNSPACED, split_chunks

MEMORY_FILENAME = "memory.sqlite"
# In RUN/NAME/model, this empty file selects the memory of RUN/model. A symbolic link needs a privilege on Windows.
SHARED_MEMORY_MARKER = f"{MEMORY_FILENAME}.shared"
_MAX_LOOKUP_SENTENCES = 8  # The maximum number of consecutive sentences in one lookup within a line.
_LOCK_TIMEOUT_SECONDS = 60
# `target` is the language index of a correction's translation. `whole` is the row id of a sentence's paragraph.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS taught (number INTEGER PRIMARY KEY, text0, text1, key0, key1, target, whole)",
    "CREATE INDEX IF NOT EXISTS by_key0 ON taught (key0)",
    "CREATE INDEX IF NOT EXISTS by_key1 ON taught (key1)",
    "CREATE INDEX IF NOT EXISTS by_whole ON taught (whole) WHERE whole NOTNULL",
)
_CONTROL_CHARACTERS = regex.compile(r"[\p{Cc}\p{Cs}\u2028\u2029\ufffe\uffff]+")
# Not all of NFKC, which would make 10² into 102.
_PRESENTATION_FORMS = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefe\uff01-\uffee…]+")
_TYPOGRAPHY = str.maketrans("‘’“”‐‑\xa0\u202f", "''\"\"--  ", "\xad\u200e\u200f")
_INSIGNIFICANT_SPACE = regex.compile(rf" (?=[!?;:,.»)](?!\d)|{UNSPACED})|(?<=[«(]|{UNSPACED}) ")
_write_lock = threading.Lock()  # SQLite's own lock is polled, and so may starve one of many threads.


@dataclass(frozen=True)
class MemoryEntry:
    pair: Pair  # In the order of the model's languages.
    target: int | None = None  # For a correction, the language index of the translation. None if bidirectional.


@dataclass(frozen=True)
class MemorySegment:
    """A line, or some of its sentences."""

    text: str
    translation: str | None  # None if the memory has none.


def compute_sentence_key(text: str) -> str:
    """Normalise white space, Unicode form and quotation marks, so that texts differing only in those are equal."""
    text = " ".join(split_chunks(text))
    if not text.isascii():
        text = _PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        text = unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY))
    return _INSIGNIFICANT_SPACE.sub("", text)


def to_single_line(text: str) -> str:
    """Replace line breaks and other control characters with spaces."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip()


@dataclass(frozen=True)
class TranslationMemory:
    """Safe for concurrent use by threads and processes. The first insertion creates the file."""

    path: Path
    languages: tuple[str, str]

    def add_correction(self, source: str, translation: str, to: str) -> None:
        """On return, the correction is synced to disk and visible to every translator of this model."""
        target = self._get_language_index(to)
        if not (compute_sentence_key(to_single_line(source)) and compute_sentence_key(to_single_line(translation))):
            raise AnchoredError("a correction needs both a sentence and its translation")
        self.add_entries([MemoryEntry((source, translation) if target else (translation, source), target)])

    def add_entries(self, entries: Sequence[MemoryEntry]) -> None:
        """Insert `entries` atomically. A correction replaces any earlier correction of the same source."""
        if not entries:
            return
        with self._open_write_transaction() as database:
            for entry in entries:
                self._insert_entry(
                    database, (to_single_line(entry.pair[0]), to_single_line(entry.pair[1])), entry.target
                )

    def remove_translation(self, source: str, to: str) -> str | None:
        """Delete and return the current translation of `source`. Any lower-priority entry becomes active again."""
        target = self._get_language_index(to)
        if not self.path.exists():
            return None
        with self._open_write_transaction() as database:
            if not (
                rows := _query_entries(
                    database, target, to_single_line(source), f"text{target}, number, whole"
                ).fetchall()
            ):
                return None
            translation, row_id, parent_id = rows[0]
            # The other sentences of its paragraph become independent entries.
            database.execute("UPDATE taught SET whole = NULL WHERE whole = ?", (parent_id,))
            database.execute("DELETE FROM taught WHERE number IN (?1, ?2) OR whole = ?1", (row_id, parent_id))
        return translation

    def read_entries(self) -> list[MemoryEntry]:
        """Oldest first."""
        with self._open_read_transaction() as database:
            query = "SELECT text0, text1, target FROM taught WHERE whole ISNULL ORDER BY number"
            rows = database.execute(query) if database else ()
            return [MemoryEntry((first, second), target) for first, second, target in rows]

    def get_sources(self, to: str) -> list[str]:
        """Return every text that may have a translation into `to`, including each sentence of a paragraph."""
        with self._open_read_transaction() as database:
            rows = database.execute(f"SELECT text{1 - self._get_language_index(to)} FROM taught") if database else ()
            return [text for (text,) in rows]

    def look_up_lines(
        self, lines: Sequence[str], to: str, is_overridden: Callable[[str, str], bool] | None = None
    ) -> list[list[MemorySegment]]:
        """Split each line into segments, by longest match.

        `is_overridden(source, translation)` can reject any entry except a correction into `to`.
        """
        target = self.languages.index(to)
        with self._open_read_transaction() as database:
            if not database:
                return [[MemorySegment(line, None)] for line in lines]
            look_up = partial(_find_translation, database, target, is_overridden)
            split = split_sentences(lines, get_primary_code(self.languages[1 - target]))
            return [_segment_line(line, sentences, look_up) for line, sentences in zip(lines, split, strict=True)]

    def _get_language_index(self, code: str) -> int:
        if code not in self.languages:
            raise AnchoredError(f"this model is for {' and '.join(self.languages)}, not {code}")
        return self.languages.index(code)

    def _insert_entry(self, database: sqlite3.Connection, pair: Pair, target: int | None) -> None:
        insert, keys = "INSERT INTO taught VALUES (NULL, ?, ?, ?, ?, ?, ?)", list(map(_hash_sentence, pair))
        if target is not None:
            earlier = f"SELECT number FROM taught WHERE key{1 - target} = ?1 AND target = ?2 AND whole ISNULL"
            for column in "whole", "number":
                database.execute(f"DELETE FROM taught WHERE {column} IN ({earlier})", (keys[1 - target], target))
        parent_id = database.execute(insert, (*pair, *keys, target, None)).lastrowid
        for part in self._split_sentence_pairs(pair) if target is not None else ():
            database.execute(insert, (*part, *map(_hash_sentence, part), target, parent_id))

    def _split_sentence_pairs(self, pair: Pair) -> list[Pair]:
        """Split a paragraph pair into sentence pairs, if sentence counts match and length ratios are similar."""
        first, second = (
            split_sentences([text], get_primary_code(code))[0] for text, code in zip(pair, self.languages, strict=True)
        )
        if not 1 < len(first) == len(second):
            return []
        parts, ratio = list(zip(first, second, strict=True)), len(pair[0]) / len(pair[1])
        return parts if all(0.5 < len(a) / len(b) / ratio < 2 for a, b in parts) else []

    @contextmanager
    def _open_write_transaction(self) -> Iterator[sqlite3.Connection]:
        """The transaction is synced to disk on exit."""
        with _write_lock, self._open_connection("rwc") as database:
            database.execute("PRAGMA synchronous = EXTRA")  # Syncs the directory as well as the file.
            database.execute("PRAGMA secure_delete = ON")  # Overwrites deleted content with zeros.
            database.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA:
                database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _open_read_transaction(self) -> Iterator[sqlite3.Connection | None]:
        """Yields None if the database has no tables yet."""
        if not self.path.exists():
            yield None
            return
        # Not read-only, since a reader may have to roll back an interrupted write. A read-only file still opens.
        with self._open_connection("rw") as database:
            database.execute("BEGIN")
            yield database if database.execute("SELECT 1 FROM sqlite_master").fetchone() else None

    @contextmanager
    def _open_connection(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            # With separators escaped too. `as_uri` makes a UNC path's server the authority, which SQLite refuses.
            uri = f"file:{quote(os.fsencode(self.path.absolute()), safe='')}?mode={mode}"
            with closing(
                sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, uri=True)
            ) as database:
                yield database
        except sqlite3.OperationalError as error:
            raise AnchoredError(
                f"{self.path}: {error}; check that its directory is writable and has free space"
            ) from error
        except sqlite3.DatabaseError as error:
            raise AnchoredError(f"{self.path}: damaged ({error}); restore it from a copy") from error


def find_memory_path(model_directory: Path) -> Path:
    """Return the model's memory file, which need not exist. A file in `model_directory` overrides the marker."""
    path = model_directory / MEMORY_FILENAME
    if (model_directory / SHARED_MEMORY_MARKER).exists() and not path.exists():
        resolved_directory = model_directory.resolve()
        outer_directory = resolved_directory.parent.parent / "model"
        if outer_directory.is_dir() and outer_directory.resolve() != resolved_directory:
            return find_memory_path(outer_directory)
    return path


def merge_entries(earlier: Sequence[MemoryEntry], later: Iterable[MemoryEntry]) -> list[MemoryEntry]:
    """Append `later`, skipping repeated pairs so that they do not outrank a more recent correction."""
    result, seen_pairs = list(earlier), {entry.pair for entry in earlier}
    for entry in later:
        if entry.target is not None or entry.pair not in seen_pairs:
            seen_pairs.add(entry.pair)
            result.append(entry)
    return result


def drop_superseded(entries: Sequence[MemoryEntry]) -> list[MemoryEntry]:
    """Remove duplicates, and corrections that a later correction of the same source replaces."""

    def get_key(entry: MemoryEntry) -> object:
        return entry if entry.target is None else (entry.target, compute_sentence_key(entry.pair[1 - entry.target]))

    latest = {get_key(entry): index for index, entry in enumerate(entries)}
    return [entries[index] for index in sorted(latest.values())]


def _hash_sentence(text: str) -> int:
    digest = blake2b(compute_sentence_key(text).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _query_entries(database: sqlite3.Connection, target: int, text: str, columns: str) -> sqlite3.Cursor:
    """Newest first, with corrections in the opposite direction last."""
    query = f"SELECT {columns} FROM taught WHERE key{1 - target} = ? ORDER BY target IS ?, number DESC"
    return database.execute(query, (_hash_sentence(text), 1 - target))


def _find_translation(
    database: sqlite3.Connection, target: int, is_overridden: Callable[[str, str], bool] | None, text: str
) -> str | None:
    for translation, corrected_index in _query_entries(database, target, text, f"text{target}, target"):
        if corrected_index == target or not (is_overridden and is_overridden(text, translation)):
            return translation
    return None


def _segment_line(line: str, sentences: list[str], look_up: Callable[[str], str | None]) -> list[MemorySegment]:
    if (line_translation := look_up(line)) or len(sentences) < 2:
        return [MemorySegment(line, line_translation)]
    segments: list[MemorySegment] = []
    start = unmatched_start = 0  # Sentences from `unmatched_start` up to `start` have no match.
    while start < len(sentences):
        for end in range(min(len(sentences), start + _MAX_LOOKUP_SENTENCES), start, -1):
            if translation := look_up(text := " ".join(sentences[start:end])):
                segments += [
                    MemorySegment(" ".join(sentences[unmatched_start:start]), None),
                    MemorySegment(text, translation),
                ]
                unmatched_start = end
                break
        start = max(start + 1, unmatched_start)
    rest = MemorySegment(" ".join(sentences[unmatched_start:]), None)
    return [segment for segment in (*segments, rest) if segment.text] if segments else [MemorySegment(line, None)]
