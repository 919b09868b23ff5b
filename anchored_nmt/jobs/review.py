"""Drafting a document as the rows of a post-editing sheet."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from anchored_nmt.documents.document import MAX_BYTES, Document
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import open_bytes, strip_compression_suffix

if TYPE_CHECKING:
    from anchored_nmt.translator import Translator

logger = logging.getLogger(__name__)


def open_review_document(path: Path, to: str, encoding: str) -> Document:
    with open_bytes(path) as stream:
        document = Document(stream.read(MAX_BYTES + 1), str(strip_compression_suffix(path)), to, encoding)
    for notice in document.notices:
        logger.info("%s: %s", path, notice)
    if not document.segments:
        raise AnchoredError(f"{path}: nothing in it needs translating, so there is nothing to review")
    return document


def build_review_rows(document: Document, translator: "Translator") -> list[tuple[str, str, str]]:
    """Return the source, draft and doubts of each distinct segment, lowest confidence first."""
    drafted = zip(document.segments, document.drafts(translator.drafts), strict=True)
    rows: dict[str, tuple[str, str, str]] = {}  # Segments that differ only in formatting share a correction.
    for segment, draft in sorted(drafted, key=lambda pair: pair[1].confidence):
        rows.setdefault(segment.plain, (segment.plain, segment.without_codes(draft.text), " ".join(draft.doubts)))
    return list(rows.values())
