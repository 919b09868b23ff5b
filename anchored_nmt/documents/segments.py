"""Splitting a paragraph into segments: the translation units, each passed to the translator as one line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, groupby

import regex

from anchored_nmt.documents.inline import InlineCode, Piece
from anchored_nmt.markup import tags
from anchored_nmt.markup.repair import repair_tags
from anchored_nmt.markup.tags import InlineTag, TagRole, Token
from anchored_nmt.text.direction import LETTER
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS

# Sentence-final punctuation, unless it follows a short title such as Dr. The match runs backwards from the end.
_SENTENCE_END = regex.compile(
    rf"(?r)(?<!(?:^|\s)\p{{Lu}}\p{{Ll}}{{0,2}}(?=\.))[{SENTENCE_TERMINATORS}][\p{{Pe}}\p{{Pf}}\"']*$"
)


@dataclass(frozen=True)
class Segment:
    text: str  # For the translator: one line, with inline codes.
    plain: str  # For a person: without them.
    context: str = ""  # Disambiguates equal texts, such as a msgctxt.
    place: str = field(default="", compare=False)  # Of the first occurrence, such as "line 12" or "footnotes".
    tokens: tuple[Token, ...] = field(default=(), compare=False, repr=False)

    def without_codes(self, translation: str) -> str:
        """Return `translation` as plain text."""
        return tags.to_plain_text(repair_tags(translation, tags.drop_hidden_tags(self.tokens)))

    def with_codes(self, translation: str, draft: str | None = None) -> str:
        """Return `translation` with all inline codes. Missing codes are projected from `draft` or the source."""
        source = tags.drop_hidden_tags(self.tokens)
        return tags.to_tagged_text(repair_tags(translation, repair_tags(draft, source) if draft else source))

    def build_pieces(self, translation: str) -> Iterator[Piece]:
        tokens = self.tokens if translation == self.text else repair_tags(translation, self.tokens)
        if not any(isinstance(token, str) and token.strip() for token in tokens):
            tokens = self.tokens
        for token in tokens:
            yield from [token] if isinstance(token, str) else token.native


def segment_paragraph(paragraph: Sequence[Piece], location: str, context: str) -> Iterator[Piece | Segment]:
    """Yield the segments of `paragraph`, and between them the untranslated pieces."""
    pieces = [part for piece in merge_strings(paragraph) for part in _split_outer_spaces(piece)]
    start = 0
    for end in [*_find_boundaries(pieces), len(pieces)]:
        chunk = pieces[start:end]
        if any(isinstance(piece, str) and LETTER.search(piece) for piece in chunk):
            partners = _match_partners(chunk)
            first, last = _find_translatable_range(chunk, partners)
            tokens = tuple(tags.normalize_spaces(_iter_tokens(chunk, range(first, last + 1), partners)))
            yield from chunk[:first]
            yield Segment(tags.to_tagged_text(tokens), tags.to_plain_text(tokens), context, location, tokens)
            chunk = chunk[last + 1 :]
        yield from [*chunk, *pieces[end : end + 1]]
        start = end + 1


def merge_strings(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Concatenate adjacent strings, and drop empty ones."""
    for is_text, group in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        run = list(group)
        yield from ["".join(map(str, run))] if is_text else run


def _split_outer_spaces(piece: Piece) -> list[Piece]:
    """Split leading and trailing whitespace from a string."""
    if isinstance(piece, InlineCode) or not (core := piece.strip()):
        return [piece]
    before, _, after = piece.partition(core)
    return list(filter(None, [before, core, after]))


def _has_words(piece: Piece) -> bool:
    return isinstance(piece, str) and bool(piece.strip())


def _has_role(piece: Piece, *roles: TagRole) -> bool:
    return isinstance(piece, InlineCode) and piece.role in roles


def _find_boundaries(pieces: list[Piece]) -> Iterator[int]:
    """Yield the indices of the hard breaks, and of the soft breaks that end a sentence."""
    indices = [
        index
        for index, piece in enumerate(pieces)
        if _has_words(piece) or _has_role(piece, TagRole.STANDALONE, TagRole.BREAK, TagRole.WRAP)
    ]
    sentinel = InlineCode(TagRole.BREAK, "")
    padded = [sentinel, *(pieces[index] for index in indices), sentinel]
    for index, before, piece, after in zip(indices, padded, padded[1:], padded[2:], strict=False):
        if _has_role(piece, TagRole.BREAK) or (
            _has_role(piece, TagRole.WRAP) and not _continues_sentence(before, after)
        ):
            yield index


def _continues_sentence(before: Piece, after: Piece) -> bool:
    if _has_role(before, TagRole.BREAK, TagRole.WRAP) or _has_role(after, TagRole.BREAK, TagRole.WRAP):
        return False
    ended = isinstance(before, str) and _SENTENCE_END.match(before[-20:])
    return not ended or (isinstance(after, str) and after[0].islower())


def _match_partners(pieces: list[Piece]) -> dict[int, int]:
    """Map the index of each paired code to its partner's. Crossing and unclosed spans are omitted."""
    pairs = dict(
        tags.match_tag_pairs(
            (index, piece.name, piece.role is TagRole.CLOSING)
            for index, piece in enumerate(pieces)
            if isinstance(piece, InlineCode) and piece.role in (TagRole.OPENING, TagRole.CLOSING)
        )
    )
    return pairs | {end: start for start, end in pairs.items()}


def _find_translatable_range(pieces: list[Piece], partners: dict[int, int]) -> tuple[int, int]:
    """Return the first and last index to translate. Codes that enclose all of the text, or lie outside it, are cut."""
    visible_indices = [
        index
        for index, piece in enumerate(pieces)
        if _has_words(piece) or (isinstance(piece, InlineCode) and piece.plain_text)
    ]
    first, last = visible_indices[0], visible_indices[-1]
    partner_indices = [partners[index] for index in range(first, last) if index in partners]
    return min([first, *partner_indices]), max([last, *partner_indices])


def _iter_tokens(pieces: list[Piece], indices: range, partners: dict[int, int]) -> Iterator[Token]:
    text = "".join(piece for piece in pieces if isinstance(piece, str))
    reserved_names = {
        name.strip("</gx>") for name in tags.NUMBERED_TAG.findall(text)
    }  # The author's own <g1> stays text.
    names = (name for name in map(str, count(1)) if name not in reserved_names)
    text_counts = [0, *accumulate(map(_has_words, pieces))]  # How many texts come before each piece.
    closing: dict[int, InlineTag] = {}
    index = indices.start
    while index < indices.stop:
        piece, partner, size = pieces[index], partners.get(index, index), 1
        if isinstance(piece, str):
            yield from tags.split_spaces(piece)
        elif index in closing:
            yield closing[index]
            size = len(closing[index].native)
        elif piece.role in (TagRole.HIDDEN, TagRole.WRAP):
            yield InlineTag("", piece.role, native=(piece,))
        elif text_counts[partner] == text_counts[index]:  # Standalone, or a span with no words, such as a linked image.
            size = partner - index + 1
            yield _build_standalone_tag(pieces[index : partner + 1], next(names))
        else:
            while partners.get(index + size) == partner - size:  # Spans over the same words are one.
                size += 1
            name, end = next(names), partner - size + 1
            closing[end] = InlineTag(f"</g{name}>", TagRole.CLOSING, native=tuple(pieces[end : partner + 1]))
            yield InlineTag(f"<g{name}>", TagRole.OPENING, native=tuple(pieces[index : index + size]))
        index += size


def _build_standalone_tag(pieces: list[Piece], name: str) -> InlineTag:
    plain_text = "".join(piece if isinstance(piece, str) else piece.plain_text for piece in pieces)
    unpaired = len(pieces) == 1 and _has_role(pieces[0], TagRole.OPENING, TagRole.CLOSING)
    ordered = unpaired or any(isinstance(piece, InlineCode) and piece.ordered for piece in pieces)
    return InlineTag(f"<x{name}/>", plain_text=plain_text, ordered=ordered, native=tuple(pieces))
