"""The inline tag model, for the markup that is scanned from a line and for a document's formatting alike."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # No-break spaces are text.
NUMBERED_TAG = re.compile(r"(</?g\d+>|<x\d+/>)")  # A document's: <g1>…</g1> around a span, <x2/> standalone.
_SPACES = re.compile(f"([{SPACES}]+)")


class TagRole(Enum):
    OPENING = auto()  # Starts a span, such as a link or a quotation.
    CLOSING = auto()
    STANDALONE = auto()  # Standalone, such as a picture or a variable.
    HIDDEN = auto()  # Invisible to a reader, such as a bookmark. It is not passed to the translator.
    BREAK = auto()  # Always ends a segment, such as a tab or a hard line break.
    WRAP = auto()  # A soft line break. It ends a segment only if a sentence ends there.


@dataclass(eq=False)
class InlineTag:
    """An inline tag, quote or bracket."""

    text: str  # As it appears in the line. Empty if the role is HIDDEN or WRAP.
    role: TagRole = TagRole.STANDALONE
    offset: int = 0  # In the prose of a scanned line.
    partner: "InlineTag | None" = field(default=None, repr=False)
    plain_text: str = ""  # Its plain-text equivalent, such as a quote or a variable's name.
    ordered: bool = False  # Whether it keeps its order among spans and ordered tags, as one of several %s must.
    native: tuple[Any, ...] = ()  # The pieces of a document that it stands for.


Token = str | InlineTag


def match_tag_pairs[T](tags: Iterable[tuple[T, Hashable, bool]]) -> Iterator[tuple[T, T]]:
    """Yield each opening tag with its closing one, given `(tag, name, is_closing)`. Crossing tags stay unpaired."""
    stack: list[tuple[T, Hashable]] = []
    open_counts: Counter[Hashable] = Counter()
    for tag, name, is_closing in tags:
        if not is_closing:
            stack.append((tag, name))
            open_counts[name] += 1
        while is_closing and open_counts[name]:
            opener, opener_name = stack.pop()
            open_counts[opener_name] -= 1
            if opener_name == name:
                yield opener, tag
                break


def is_space(token: Token) -> bool:
    return not token.strip(SPACES) if isinstance(token, str) else token.role is TagRole.WRAP


def split_spaces(text: str) -> list[str]:
    return list(filter(None, _SPACES.split(text)))


def normalize_spaces(tokens: Iterable[Token]) -> list[Token]:
    """Leave one space between words, outside any span that they start or end, and none at either end."""
    result: list[Token] = []
    pending: list[Token] = []  # Tags that belong to the next word.
    space: Token | None = None
    started = opening = False
    for token in tokens:
        role = token.role if isinstance(token, InlineTag) else None
        if is_space(token):
            space = token if role else space or " "
        elif (
            role is TagRole.OPENING
            or (role is TagRole.CLOSING and opening)
            or (role is TagRole.HIDDEN and (space or pending))
        ):
            pending.append(token)
            opening |= role is TagRole.OPENING
        elif role in (TagRole.CLOSING, TagRole.HIDDEN):
            result += [*pending, token]
            pending = []
        else:
            result += [*([space] if space and started else []), *pending, token]
            pending, space, started, opening = [], None, True, False
    return result + pending


def drop_hidden_tags(tokens: Iterable[Token]) -> list[Token]:
    """Drop the tags that are not passed to the translator. Soft line breaks become spaces."""
    spaced = (" " if is_space(token) else token for token in tokens)
    return [token for token in spaced if isinstance(token, str) or token.text]


def to_tagged_text(tokens: Iterable[Token]) -> str:
    return "".join(token if isinstance(token, str) else token.text for token in drop_hidden_tags(tokens))


def to_plain_text(tokens: Iterable[Token]) -> str:
    text = "".join(token if isinstance(token, str) else token.plain_text for token in drop_hidden_tags(tokens))
    return _SPACES.sub(" ", text).strip(" ")
