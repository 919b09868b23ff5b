"""The Document API: extracts a file's segments, and merges their translations back."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchored_nmt.documents.formats import detect_format
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.segments import Segment
from anchored_nmt.documents.target import TargetLocale
from anchored_nmt.text.codes import check_code

if TYPE_CHECKING:
    from anchored_nmt.memory.lookup import Draft

MAX_BYTES = 200_000_000


class Document:
    def __init__(self, data: bytes, name: str, to: str, encoding: str = "utf-8") -> None:
        """`name` gives the format by its suffix, and is never opened. `to` is the language of the translations."""
        check_code(to)
        self.name, self.to, self.format = name, to, detect_format(name, data)
        self._data, self._encoding = data, encoding
        extraction = RewritePass(data, name, encoding, TargetLocale(to))
        if len(data) > MAX_BYTES:
            raise extraction.build_size_error(MAX_BYTES)
        self.format.rewrite(extraction)
        self.segments: list[Segment] = list(extraction.segments)  # In document order, without duplicates.
        self.notices: list[str] = extraction.notices  # What is left untranslated, and why.

    @classmethod
    def open(cls, path: str | os.PathLike[str], to: str, encoding: str = "utf-8") -> "Document":
        with Path(path).open("rb") as stream:
            return cls(stream.read(MAX_BYTES + 1), str(path), to, encoding)

    def drafts(self, translate: Callable[[list[str], str], list["Draft"]]) -> list["Draft"]:
        """Return one draft for each segment, with its inline codes. `translate` is `Translator.drafts`.

        Post-editors correct the plain text, so the translation memory is also queried with `segment.plain`.
        """
        from anchored_nmt.memory.lookup import MEMORY_ENGINE

        texts = list(dict.fromkeys(text for segment in self.segments for text in (segment.text, segment.plain)))
        drafts_by_text, drafts = dict(zip(texts, translate(texts, self.to), strict=True)), []
        for segment in self.segments:
            tagged, plain = drafts_by_text[segment.text], drafts_by_text[segment.plain]
            is_corrected = plain is not tagged and plain.engine == MEMORY_ENGINE
            drafts.append(replace(plain, text=segment.with_codes(plain.text, tagged.text)) if is_corrected else tagged)
        return drafts

    def write(self, translations: Sequence[str]) -> bytes:
        """Return the translated file, given one translation for each segment. May be called repeatedly.

        A translation may have all, some or none of its segment's codes. A blank one leaves the source in place.
        """
        if len(translations) != len(self.segments):
            raise ValueError(f"there are {len(translations)} translations for {len(self.segments)} segments")
        by_segment = {segment: text or segment.text for segment, text in zip(self.segments, translations, strict=True)}
        target = TargetLocale.from_texts(self.to, (segment.text for segment in by_segment), by_segment.values())
        return self.format.rewrite(RewritePass(self._data, self.name, self._encoding, target, by_segment))
