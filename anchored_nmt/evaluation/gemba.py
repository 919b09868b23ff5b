"""GEMBA-MQM: reference-free error annotation by a language model, with an on-disk cache."""

import hashlib
import json
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.evaluation.endpoint import PARALLEL_REQUESTS, Endpoint, MalformedReplyError, Message
from anchored_nmt.evaluation.metrics import MeanMetric, Segment
from anchored_nmt.evaluation.mqm import Errors, build_messages, read_errors
from anchored_nmt.text.codes import check_code, get_primary_code

logger = logging.getLogger(__name__)

_TEMPERATURES = 0, 0.4, 0.8  # A retry at the same temperature would repeat a malformed reply.


class Gemba(MeanMetric):
    name, needs_source = "GEMBA-MQM", True

    def __init__(
        self, endpoint: Endpoint, language: str, source_language: str | None = None, answers: Path | None = None
    ) -> None:
        """`answers` is the path of the cache database, by default in the user's cache directory."""
        self._endpoint, self._languages = endpoint, (_get_language_name(source_language), _get_language_name(language))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._cache = _ErrorCache(answers or cache / "anchored-nmt" / "gemba.sqlite")
        served = f"|served:{endpoint.served_model}" if endpoint.served_model != endpoint.model else ""
        prompt = _compute_digest(self._build_messages("", ""))[:8]
        self.signature = f"model:{endpoint.model}{served}|prompt:{prompt}|weights:25,5,1"

    def score_lines(self, segments: Sequence[Segment]) -> list[float]:
        """From 0, for no error, down to -25."""
        keys = list(map(self._compute_cache_key, segments))
        errors_by_key = self._cache.read(keys)
        uncached: dict[str, Segment] = {}
        for key, segment in zip(keys, segments, strict=True):
            if not segment.hypothesis.strip():
                errors_by_key[key] = Errors(critical=int(bool(segment.source.strip())))
            elif key not in errors_by_key:
                uncached.setdefault(key, segment)
        if uncached:
            logger.info("GEMBA-MQM: sending %s lines to %s.", f"{len(uncached):,}", self._endpoint.url)
            self._annotate_segments(uncached)
            errors_by_key |= self._cache.read(list(uncached))
        return [-errors_by_key[key].penalty for key in keys]

    def _annotate_segments(self, uncached: dict[str, Segment]) -> None:
        """After an error or Ctrl-C no new request is sent, but replies to in-flight requests are cached."""
        stopped = threading.Event()

        def annotate_segment(key: str, segment: Segment) -> None:
            try:
                if not stopped.is_set():
                    self._cache.write(key, self._request_errors(segment))
            except AnchoredError as error:
                stopped.set()
                resume_hint = "The answers so far are kept, and the same command asks only for the rest"
                raise AnchoredError(f"GEMBA-MQM on {segment.location}: {error}. {resume_hint}") from None

        with ThreadPoolExecutor(PARALLEL_REQUESTS) as threads:
            try:
                futures = [threads.submit(annotate_segment, *item) for item in uncached.items()]
                wait(futures, return_when=FIRST_EXCEPTION)
            finally:
                stopped.set()
        for future in futures:
            future.result()

    def _request_errors(self, segment: Segment) -> Errors:
        for temperature in _TEMPERATURES:
            reply = ""
            try:
                reply = self._endpoint.request_reply(
                    self._build_messages(segment.source, segment.hypothesis), temperature
                )
                return read_errors(reply)
            except MalformedReplyError as error:
                cause = f"{error}: {self._endpoint.quote_text(reply)}" if reply else str(error)
        raise AnchoredError(f"after {len(_TEMPERATURES)} tries, {cause}; try again, or use a stronger model")

    def _build_messages(self, source: str, translation: str) -> list[Message]:
        return build_messages((self._languages[0], source), (self._languages[1], translation))

    def _compute_cache_key(self, segment: Segment) -> str:
        return _compute_digest([self._endpoint.url, self.signature, segment.source, segment.hypothesis])


class _ErrorCache:
    """Error counts, keyed by a hash of the request. No text is stored."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._open_database() as database:
            database.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, critical, major, minor)")
            database.execute("DELETE FROM answers WHERE key = ''")  # Fail on a read-only file before any request.

    def read(self, keys: list[str]) -> dict[str, Errors]:
        with self._open_database() as database:
            rows = (row for key in keys for row in database.execute("SELECT * FROM answers WHERE key = ?", [key]))
            return {key: Errors(*counts) for key, *counts in rows}

    def write(self, key: str, errors: Errors) -> None:
        with self._open_database() as database:
            database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", [key, *errors])

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise AnchoredError(f"{self._path}: {error}; keep the answers elsewhere, by --gemba-answers FILE") from None


def _get_language_name(code: str | None) -> str:
    import pycountry

    if code is None:
        return "not stated"
    check_code(code)
    record = pycountry.languages.get(alpha_2=get_primary_code(code)) or pycountry.languages.get(
        alpha_3=get_primary_code(code)
    )
    return f"{record.name} ({code})" if record else code


def _compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
