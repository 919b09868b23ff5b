"""Document translation: replaces a file's text and preserves its structure and formatting."""

from anchored_nmt.documents.document import Document
from anchored_nmt.documents.segments import Segment

__all__ = ["Document", "Segment"]
