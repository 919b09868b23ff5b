"""A run's log: one JSON object a line, appended by the trainer and followed by the command."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


class Log:
    def __init__(self, path: Path, from_start: bool = False) -> None:
        self._path = path
        self._offset = path.stat().st_size if path.exists() and not from_start else 0

    def write(self, event: str, fields: dict[str, object]) -> None:
        line = json.dumps({"event": event, "time": round(time.time(), 1), **fields}, ensure_ascii=False)
        with self._path.open("ab") as stream:
            stream.write(f"{line}\n".encode())

    def read_new_events(self) -> Iterator[dict[str, Any]]:
        """Yield the events written since construction, or since the previous call."""
        if not self._path.exists():
            return
        with self._path.open("rb") as stream:
            stream.seek(self._offset)
            for line in stream:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    with suppress(ValueError):  # A full disk may have cut a line short.
                        yield json.loads(line)
