"""Prefix search over the memory's sources. The database indexes only their hashes."""

from bisect import bisect_left

from anchored_nmt.memory.database import compute_sentence_key
from anchored_nmt.memory.lookup import MemoryLookup


class PrefixIndex:
    def __init__(self, lookup: MemoryLookup) -> None:
        self.lookup = lookup
        self._keys: list[str] = []
        self._file_version: tuple[int, int] | None = None

    def refresh(self) -> int:
        """Load the sources again if the file has changed. Returns their count."""
        memory = self.lookup.memory
        status = memory.path.stat() if memory.path.exists() else None
        if (version := (status.st_mtime_ns, status.st_size) if status else None) != self._file_version:
            self._keys, self._file_version = (
                sorted(map(compute_sentence_key, memory.get_sources(self.lookup.target))),
                version,
            )
        return len(self._keys)

    def has_prefix(self, text: str) -> bool:
        """Return whether any source starts with `text`, or equals it."""
        keys, prefix = self._keys, compute_sentence_key(text)
        index = bisect_left(keys, prefix)
        return index < len(keys) and keys[index].startswith(prefix)
