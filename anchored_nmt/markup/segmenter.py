"""Segmenting lines into plain sentences for an engine, and restoring the markup in and around their translations."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, takewhile, zip_longest

import regex

from anchored_nmt.alignment.competitive_linking import WordAligner
from anchored_nmt.alignment.links import Alignment
from anchored_nmt.anchoring.final_punctuation import FinalPunctuation
from anchored_nmt.anchoring.sense_selection import compute_entry_key
from anchored_nmt.langid.lines import LineLanguageIdentifier
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.markup.literals import restore_literals
from anchored_nmt.markup.projection import TagProjector
from anchored_nmt.markup.scanner import BREAK, WORD_BOUNDARY, ScannedLine, Scanner, replace_line_breaks
from anchored_nmt.markup.tags import InlineTag, TagRole
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import MASK, join_words

# A longer sentence is split at each tag, since aligning it would take too long.
_MAX_TAGS, _MAX_CHARACTERS = 100, 1500
_CELL = re.compile(f"[^{BREAK}]+")
_DECORATION = r"\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\ufe0f\u200d\s\x1f"
_SENTENCE = regex.compile(
    rf"(?:[{_DECORATION}•…]|[-–—](?=\s)|\.\.\.)*+((?:{MASK}[^{MASK}]*+{MASK}|[^\p{{L}}\p{{Co}}])*+.)"
)
_TRAILING_DECORATION = regex.compile(rf"(?r)[{_DECORATION}]*+")


@dataclass(frozen=True)
class SourceSentence:
    """One sentence of a line."""

    prose: str  # Without tags, and with masks for literals.
    tags: list[InlineTag]  # The tags to project onto the translation. Offsets are in `prose`.

    @property
    def bare(self) -> str:
        return self.prose.replace(WORD_BOUNDARY, " ")

    @property
    def text(self) -> str:
        """The sentence with its quotes and brackets, which show an engine the phrase boundaries."""
        visible_tags = [tag for tag in self.tags if tag.plain_text]
        if not visible_tags:
            return self.bare
        quotes = [tag.text if tag.text.strip() == tag.plain_text else tag.plain_text for tag in visible_tags]
        return _interleave_tags(_split_at_offsets(self.bare, [tag.offset for tag in visible_tags]), quotes)


@dataclass(frozen=True)
class Layout:
    sentences: list[SourceSentence]
    frames: list[str]  # The text before each sentence, and after the last.
    scanned_line: ScannedLine
    space_offsets: Sequence[int | None]  # The offset in each frame at which a space between sentences belongs, if any.
    is_in_target: bool = False  # Whether the line is in the target language already, and so has no sentences.


class Segmenter:
    """Splits source lines into sentences, and reassembles their translations."""

    def __init__(self, pair: LanguagePair, source: str, aligner: WordAligner, translate: Callable[[str], str]) -> None:
        self._source, self._target = pair.languages[source], pair.languages[pair.get_other_code(source)]
        anchorer = pair.anchorers[source]
        self.scanner = Scanner(
            self._source, lambda text: compute_entry_key(text, self._source) in anchorer.anchors.entries
        )
        self.identifier = LineLanguageIdentifier(anchorer, self._target)
        self.final_punctuation = FinalPunctuation(anchorer, self._target)
        self._projector = TagProjector(self._source, self._target, aligner, self.final_punctuation, translate)

    def segment_lines(self, lines: Iterable[str]) -> list[Layout]:
        """Return a Layout for each line. A line that is already in the target language has no sentences."""
        scanned = list(map(self._scan_line, lines))
        cells = [_CELL.findall(scanned_line.prose) for scanned_line, _ in scanned]
        texts = (cell.replace(WORD_BOUNDARY, " ") for line in cells for cell in line)
        sentences = iter(split_sentences(texts, self._source.primary_code))
        return [
            _build_layout(scanned_line, [sentence for _ in line for sentence in next(sentences)], is_in_target)
            for (scanned_line, is_in_target), line in zip(scanned, cells, strict=True)
        ]

    def is_in_target(self, line: str) -> bool:
        return self._scan_line(line)[1]

    def _scan_line(self, line: str) -> tuple[ScannedLine, bool]:
        scanned_line = self.scanner.scan_line("" if line.isspace() and "\t" not in line else line)
        is_in_target = self.identifier.is_in_target(scanned_line.prose)
        return ScannedLine("", [InlineTag(replace_line_breaks(line))]) if is_in_target else scanned_line, is_in_target

    def assemble_line(
        self, layout: Layout, translations: Iterable[str], alignments: Iterable[Alignment | None] = ()
    ) -> str:
        """Return the translated line, given one of `translations` for each sentence of `layout`."""
        sentences = zip_longest(layout.sentences, translations, alignments)
        restored = [self._restore_markup(*sentence, layout.scanned_line) for sentence in sentences]
        parts = [layout.frames[0]]
        for index, text in enumerate(restored, 1):
            frame = layout.frames[index]
            if index < len(restored) and (space_offset := layout.space_offsets[index]) is not None:
                space = " " if " " in join_words([text[-1:], restored[index][:1]]) else ""
                frame = frame[:space_offset].rstrip(" ") + space + frame[space_offset:].lstrip(" ")
            parts += [text, frame]
        return "".join(parts)

    def _restore_markup(
        self, sentence: SourceSentence, translation: str, alignment: Alignment | None, scanned_line: ScannedLine
    ) -> str:
        if sentence.tags:
            text = self._projector.project_tags(
                sentence.prose, sentence.tags, translation, scanned_line.entities, alignment
            )
        else:
            text = "".join(self.final_punctuation.split_translation(translation, sentence.prose))
            text = text.translate(scanned_line.entities) if scanned_line.entities else text
        return restore_literals(self._target.insert_separators(text), scanned_line.literals)


def _build_layout(scanned_line: ScannedLine, sentences: list[str], is_in_target: bool) -> Layout:
    prose, tags = scanned_line.prose, scanned_line.tags
    offsets = [tag.offset for tag in tags]
    source_sentences, frames, space_offsets, position, next_tag_index = [], [], [], 0, 0
    for start, end in _find_sentence_spans(prose, sentences, offsets):
        first, last = _find_projected_range(
            tags, range(max(next_tag_index, bisect_left(offsets, start)), bisect_right(offsets, end)), start, end
        )
        frames.append(_build_frame(scanned_line, position, start, tags[next_tag_index:first]))
        space_offsets.append(_find_space_offset(prose[position:start], position, tags[next_tag_index:first]))
        source_sentences.append(SourceSentence(prose[start:end], _shift_tags(tags[first:last], start)))
        position, next_tag_index = end, last
    return Layout(
        source_sentences,
        [*frames, _build_frame(scanned_line, position, len(prose), tags[next_tag_index:])],
        scanned_line,
        space_offsets,
        is_in_target,
    )


def _find_sentence_spans(prose: str, sentences: list[str], offsets: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the span in `prose` of each sentence that has a word, without decoration at its ends."""
    end = 0
    for sentence in filter(str.strip, sentences):
        pieces = sentence.split()
        start = end = prose.index(pieces[0], end)
        for piece in () if prose.startswith(sentence, start) else pieces:
            end = prose.index(piece, end) + len(piece)
        end = max(end, start + len(sentence))
        inside = offsets[bisect_left(offsets, start) : bisect_right(offsets, end)]
        is_long = len(inside) > _MAX_TAGS or end - start > _MAX_CHARACTERS
        for first, last in pairwise([start, *(inside if is_long else ()), end]):
            if match := _SENTENCE.match(prose, first, last):
                yield match.start(1), _TRAILING_DECORATION.match(prose, match.start(1), last).start()


def _find_projected_range(tags: list[InlineTag], candidates: range, start: int, end: int) -> tuple[int, int]:
    """Return the index range of the `tags` inside [start, end], including boundary tags whose partners are inside."""
    first = next(
        (
            index
            for index in candidates
            if tags[index].offset > start or start < (tags[index].partner or tags[index]).offset < end
        ),
        candidates.stop,
    )
    inside = (
        index
        for index in reversed(candidates)
        if tags[index].offset < end or start < (tags[index].partner or tags[index]).offset < end
    )
    return first, max(first, next(inside, -1) + 1)


def _shift_tags(tags: list[InlineTag], start: int) -> list[InlineTag]:
    """Return copies of `tags` with offsets relative to `start`, and partners only among themselves."""
    copies = {tag: replace(tag, offset=tag.offset - start) for tag in tags}
    for copy in copies.values():
        copy.partner = copy.partner and copies.get(copy.partner)
    return list(copies.values())


def _build_frame(scanned_line: ScannedLine, start: int, end: int, tags: list[InlineTag]) -> str:
    if start == end and not tags:
        return ""
    texts = _split_at_offsets(scanned_line.prose[start:end], [tag.offset - start for tag in tags])
    texts = [
        restore_literals(
            text.translate(scanned_line.entities | {ord(BREAK): "", ord(WORD_BOUNDARY): ""}), scanned_line.literals
        )
        for text in texts
    ]
    return _interleave_tags(texts, [tag.text for tag in tags])


def _find_space_offset(gap: str, start: int, tags: list[InlineTag]) -> int | None:
    if gap not in ("", " "):
        return None
    return sum(
        len(tag.text)
        for tag in takewhile(lambda tag: tag.offset == start and (gap or tag.role is not TagRole.OPENING), tags)
    )


def _split_at_offsets(text: str, offsets: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]


def _interleave_tags(texts: list[str], tags: list[str]) -> str:
    return "".join(chain.from_iterable(zip(texts, [*tags, ""], strict=True)))
