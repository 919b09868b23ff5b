"""One pass of an adapter over a file. The first pass extracts the segments; later passes merge translations."""

import codecs
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from anchored_nmt.documents.inline import Piece, serialize_pieces, split_breaks
from anchored_nmt.documents.segments import Segment, merge_strings, segment_paragraph
from anchored_nmt.documents.target import TargetLocale
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import MAX_LINE_CHARACTERS, build_decode_error, check_line, resolve_text_codec

MAX_TEXT_BYTES = 20_000_000
MAX_SEGMENTS = 200_000


@dataclass
class RewritePass:
    data: bytes
    name: str
    encoding: str
    target: TargetLocale
    translations: Mapping[Segment, str] | None = None
    segments: dict[Segment, None] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def is_extracting(self) -> bool:
        return self.translations is None

    def translate_paragraph(self, paragraph: Sequence[Piece], location: str, context: str = "") -> list[Piece] | None:
        """Return the translation of `paragraph`, with the same inline codes, or None if it is unchanged."""
        if sum(len(piece) if isinstance(piece, str) else 1 for piece in paragraph) > MAX_LINE_CHARACTERS:
            raise self.build_error(f"a paragraph of over {MAX_LINE_CHARACTERS:,} characters; break it up", location)
        pieces: list[Piece] = []
        changed = False
        for part in segment_paragraph(paragraph, location, context):
            if not isinstance(part, Segment):
                pieces.append(part)
                continue
            self.segments.setdefault(part)
            if len(self.segments) > MAX_SEGMENTS:
                raise self.build_error(f"over {MAX_SEGMENTS:,} segments, which is the limit; split the file")
            if self.translations is not None:
                changed |= self.translations[part] != part.text
                pieces += part.build_pieces(self.translations[part])
        return list(merge_strings(pieces)) if changed else None

    def translate_text(self, text: str, location: str) -> str:
        """Translate a string that cannot contain inline codes, such as alt text."""
        return serialize_pieces(self.translate_paragraph(split_breaks(text), location) or [text])

    def decode_text(self, declared: str | None = None) -> str:
        """Decode the file. `declared` is its own encoding declaration: only a fallback, since it is often stale."""
        if len(self.data) > MAX_TEXT_BYTES:
            raise self.build_size_error(MAX_TEXT_BYTES)
        try:
            text = self.data.decode(resolve_text_codec(self.encoding))
        except UnicodeError as error:
            with suppress(LookupError, UnicodeError):
                codec = codecs.lookup(declared or "").name  # As in browsers, Latin-1 means Windows' superset of it.
                return self.data.decode("cp1252" if codec == "iso8859-1" else codec)
            raise build_decode_error(error, self.name, 1, self.encoding) from error
        if "\0" in text:
            check_line("\0", self.name, text.count("\n", 0, text.index("\0")) + 1, self.encoding)
        return text.removeprefix("\ufeff")

    def encode_text(self, text: str, add_bom: bool = False) -> bytes:
        """Encode as UTF-8, since the source encoding may lack the target's letters. A byte order mark is kept."""
        add_bom |= self.data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return text.encode("utf-8-sig" if add_bom else "utf-8")

    def build_error(self, message: str, location: str = "") -> AnchoredError:
        return AnchoredError(f"{self.name}{', ' if location else ''}{location}: {message}")

    def build_size_error(self, limit: int, qualifier: str = "") -> AnchoredError:
        return self.build_error(f"over {limit // 1_000_000:,} MB{qualifier}, which is the limit; split the file")
