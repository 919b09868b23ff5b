"""Translation memory lookup: exact matches are reused, and only the unmatched segments of a line go to an engine."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.markup.literals import restore_literals
from anchored_nmt.markup.segmenter import Layout
from anchored_nmt.memory.database import MemorySegment, TranslationMemory
from anchored_nmt.text.words import join_words

MEMORY_ENGINE = "memory"
_SPANS_SENTENCES = re.compile(r"[<\t]")  # A line with these characters is split only by its layout.
_MAY_HAVE_MARKUP = re.compile(r"^\s*[\W\d]|[<*_\t]")


@dataclass(frozen=True)
class Draft:
    text: str
    engine: str  # An engine's name, "memory" or "unchanged".
    confidence: float  # From 0 to 1, for ranking. It is under a half if, and only if, there are doubts.
    doubts: list[str]


Drafter = Callable[[list[str]], list[Draft]]
Assembler = Callable[[list[str]], str]  # Builds a line's translation from those of its segments.


@dataclass(frozen=True)
class MemoryLookup:
    memory: TranslationMemory
    pair: LanguagePair
    target: str

    def complete_lines(self, lines: list[str], engine: Drafter) -> list[Draft]:
        if not self.memory.path.exists():
            return engine(lines)
        matches = self.memory.look_up_lines(lines, self.target, self._is_overridden)
        plans: list[tuple[list[MemorySegment], Assembler]] = [
            (segments, partial(_join_translations, line))
            if any(segment.translation for segment in segments) and not (segments[1:] and _SPANS_SENTENCES.search(line))
            else ([MemorySegment(line, None)], "".join)
            for line, segments in zip(lines, matches, strict=True)
        ]
        return _translate_segments(plans, engine)

    def look_up_sentences(self, lines: list[str], layouts: list[Layout]) -> list[str | None]:
        """Return any translation of each of the layouts' sentences, which may follow a bullet or have bold words."""
        texts = [
            restore_literals(sentence.text, layout.scanned_line.literals) if _MAY_HAVE_MARKUP.search(line) else ""
            for line, layout in zip(lines, layouts, strict=True)
            for sentence in layout.sentences
        ]
        queries = list(filter(None, texts)) if self.memory.path.exists() else []
        matches = self.memory.look_up_lines(queries, self.target, self._is_overridden) if queries else ()
        translations = {query: segments[0].translation for query, segments in zip(queries, matches, strict=True)}
        return list(map(translations.get, texts))

    def look_up_text(self, text: str) -> str | None:
        """Return any translation of the whole of `text`."""
        ((first_segment, *other_segments),) = self.memory.look_up_lines([text], self.target, self._is_overridden)
        return None if other_segments else first_segment.translation

    def _is_overridden(self, source: str, translation: str) -> bool:
        """Whether `translation` uses a dictionary translation that a correction replaces."""
        anchorer, lower = self.pair.anchorers[self.pair.get_other_code(self.target)], translation.lower()
        for word in anchorer.source.tokeniser.split(source):
            if corrected := anchorer.get_correction(word):
                replaced = anchorer.anchors.entries.get(anchorer.get_key(word))
                if replaced and join_words([replaced]).lower() in lower and join_words(corrected).lower() not in lower:
                    return True
        return False


def _join_translations(line: str, translations: list[str]) -> str:
    """Keep the indentation of `line`, and put spaces between sentences unless their script has none."""
    parts = [line[: len(line) - len(line.lstrip())], translations[0]]
    for text in translations[1:]:
        parts += [" " * (" " in join_words([parts[-1][-1:], text[:1]])), text]
    return "".join(parts)


def _translate_segments(plans: Sequence[tuple[list[MemorySegment], Assembler]], engine: Drafter) -> list[Draft]:
    """A line takes its segments' lowest confidence, and its engine is "memory" only if all segments matched."""
    engine_drafts, result = (
        iter(engine([segment.text for segments, _ in plans for segment in segments if not segment.translation])),
        [],
    )
    for segments, assemble in plans:
        drafts = [
            Draft(segment.translation, MEMORY_ENGINE, 1, []) if segment.translation else next(engine_drafts)
            for segment in segments
        ]
        worst = min(drafts, key=lambda draft: (draft.engine == MEMORY_ENGINE, draft.confidence))
        doubts = [doubt for draft in drafts for doubt in draft.doubts]
        result.append(Draft(assemble([draft.text for draft in drafts]), worst.engine, worst.confidence, doubts))
    return result
