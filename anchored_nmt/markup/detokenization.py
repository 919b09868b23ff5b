"""A sentence's words with their offsets, and the joining of projected words and tags into text again."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from anchored_nmt.markup.placement import Span, TargetWord
from anchored_nmt.markup.scanner import WORD_BOUNDARY
from anchored_nmt.markup.tags import InlineTag, TagRole
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import JOINER, MASK, SPACE, join_words

_GRAPHEMES = regex.compile(rf"{MASK}[^{MASK}]*{MASK}|&#?\w+;|\X")


@dataclass(frozen=True)
class TokenizedText:
    """A sentence without its inline tags or final punctuation, and the offsets of its words."""

    text: str
    words: list[str]
    starts: list[int]
    ends: list[int]

    @classmethod
    def from_text(cls, text: str, language: Language) -> "TokenizedText":
        words, starts, ends = [], [], [0]
        for word in filter(None, (token.strip(JOINER + SPACE) for token in language.tokeniser.split(text))):
            words.append(word)
            starts.append(max(text.find(word, ends[-1]), ends[-1]))
            ends.append(starts[-1] + len(word))
        return cls(text, words, starts, ends[1:])

    def count_words_before(self, offset: int) -> int:
        """A word that contains `offset` is counted if most of it precedes `offset`."""
        count = bisect_right(self.ends, offset)
        return count + (count < len(self.words) and 2 * offset > self.starts[count] + self.ends[count])


def embed_intraword_tags(span: Span, source: TokenizedText) -> None:
    """Move `span.intraword_tags` into the text of its words, each at the same relative offset as in the source word."""
    words = [item for item in span.items if isinstance(item, TargetWord)]
    if not (words and span.intraword_tags):
        return
    start, end = source.starts[span.start], source.ends[span.start]
    letters = [[""], *(_GRAPHEMES.findall(word.text) for word in words)]
    cells = [(row, column) for row in letters for column in range(len(row))]
    index = 0
    for tag in span.intraword_tags:
        before, after, length = tag.offset - start, end - tag.offset, len(cells) - 1
        scaled = length - after if after <= 1 else before if before <= 1 else round(before * length / (end - start))
        index = min(max(index, scaled), length)
        row, column = cells[index]
        row[column] += tag.text
    letters[1].insert(0, letters[0][0])
    for word, row in zip(words, letters[1:], strict=True):
        word.text = "".join(row)
    span.intraword_tags = []


def detokenize_with_tags(
    pieces: list[TargetWord | InlineTag], source: TokenizedText, target: TokenizedText, final_punctuation: str
) -> str:
    parts, tags, last = [], list[InlineTag](), None
    for piece in pieces:
        if isinstance(piece, InlineTag):
            tags.append(piece)
        else:
            parts += [_join_tags_with_gap(tags, _get_separator(last, piece, target), source, bool(last)), piece.text]
            tags, last = [], piece
    trailing_index = next((index for index, tag in enumerate(tags) if tag.offset > len(source.text)), len(tags))
    ending = [_pad_tag(tag, source, tag.offset >= len(source.text.rstrip()), False) for tag in tags]
    return "".join([*parts, *ending[:trailing_index], final_punctuation, *(tag.text for tag in tags[trailing_index:])])


def _get_separator(left: TargetWord | None, right: TargetWord, target: TokenizedText) -> str:
    """Return the engine's separator if `left` and `right` were adjacent, and otherwise the detokenizer's."""
    if not left:
        return ""
    if right.index:
        gap = target.text[target.ends[right.index - 1] : target.starts[right.index]]
        if left.index == right.index - 1 or right.text in ",;:":
            return gap
    return join_words([left.text[-1], right.text[0]])[1:-1]


def _join_tags_with_gap(tags: Sequence[InlineTag], gap: str, source: TokenizedText, is_interior: bool) -> str:
    """Join `tags` and `gap`: closing tags attach left, opening tags right, and standalone tags as in the source."""
    if not tags or not is_interior:
        return "".join(_pad_tag(tag, source, False, True) for tag in tags) + gap
    neighbours = [get_adjacent_characters(tag, source) for tag in tags]
    standalone = [
        pair
        for tag, pair in zip(tags, neighbours, strict=True)
        if tag.role is TagRole.STANDALONE and not tag.plain_text
    ]
    if any(after == WORD_BOUNDARY and before != " " for before, after in standalone):
        gap = ""
    attaches_right = [
        tag.role is TagRole.OPENING or (tag.role is TagRole.STANDALONE and before == " ")
        for tag, (before, _) in zip(tags, neighbours, strict=True)
    ]
    split = attaches_right.index(True) if any(attaches_right) else len(tags)
    left = "".join(_pad_tag(tag, source, True, False) for tag in tags[:split])
    return left + gap + "".join(_pad_tag(tag, source, False, True) for tag in tags[split:])


def get_adjacent_characters(tag: InlineTag, source: TokenizedText) -> tuple[str, str]:
    return source.text[tag.offset - 1 : tag.offset], source.text[tag.offset : tag.offset + 1]


def _pad_tag(tag: InlineTag, source: TokenizedText, before: bool, after: bool) -> str:
    """Return the text of `tag`. A standalone tag keeps its source spaces on the sides `before` and `after`."""
    left, right = (
        character == " " and tag.role is TagRole.STANDALONE for character in get_adjacent_characters(tag, source)
    )
    return " " * (before and left) + tag.text + " " * (after and right and (left or not tag.offset))
