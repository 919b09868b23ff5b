"""Restoring the numbered tags that a translation lacks or misorders, where there is no model to align it with."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex
from icu4py.breakers import WordBreaker

from anchored_nmt.alignment.competitive_linking import Link
from anchored_nmt.markup.placement import TargetWord, build_span_tree, project_spans
from anchored_nmt.markup.positional_alignment import align_by_position, cover_positions
from anchored_nmt.markup.tags import NUMBERED_TAG, InlineTag, TagRole, Token, is_space, normalize_spaces, split_spaces

# XML cannot hold these.
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1b\x1f\ud800-\udfff\ufffe\uffff]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}\p{Tibetan}]")
_WORD = regex.compile(r"\p{P}|.*\P{P}", regex.DOTALL)  # An address or a range of numbers stays whole.
_MAX_WRAP_DISTANCE = 4  # How many words a soft line break may move to reach a space.


def repair_tags(translation: str, reference: Sequence[Token]) -> list[Token]:
    """Return `translation` with each tag of `reference`, which is the source or a draft, once and properly nested."""
    tags = [token for token in reference if isinstance(token, InlineTag)]
    tokens = _parse_tokens(translation, tags)
    present_tags = {token for token in tokens if isinstance(token, InlineTag)}
    is_valid = _get_structure(tokens) == _get_structure(reference)
    misplaced = {tag for tag in tags if tag not in present_tags or (_is_structural(tag) and not is_valid)}
    return normalize_spaces(
        _reinsert_tags(misplaced, _split_words(reference), _split_words(tokens)) if misplaced else tokens
    )


def _parse_tokens(translation: str, tags: list[InlineTag]) -> list[Token]:
    """Split `translation` into text and `tags`. Repeated tags are dropped, and unknown tags are text."""
    tags_by_text = {tag.text: tag for tag in tags if tag.text}
    text = _NOT_TEXT.sub("", translation)
    present_names = set(NUMBERED_TAG.findall(text))
    parts = NUMBERED_TAG.split(
        _replace_plain_text_with_tags(
            text, [tag for name, tag in tags_by_text.items() if name not in present_names], tags_by_text
        )
    )
    unused = dict(tags_by_text)
    tokens: list[Token] = []
    for part in parts:
        if part not in tags_by_text:
            tokens += split_spaces(part)
        elif part in unused:
            tokens.append(unused.pop(part))
    return tokens


def _replace_plain_text_with_tags(text: str, missing: list[InlineTag], tags_by_text: dict[str, InlineTag]) -> str:
    """A post-editor types a variable as its `plain_text`. Replace that text with the `missing` tag."""
    pending = defaultdict(list)
    for tag in reversed(missing):
        if tag.plain_text.strip():
            pending[" ".join(tag.plain_text.split())].append(tag.text)
    if not pending:
        return text
    whole_word = r"(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))\L<shown>(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))"
    pattern = regex.compile(
        rf"\L<known>|{whole_word}", shown=list(pending), known=list(tags_by_text), cache_pattern=False
    )
    return pattern.sub(lambda match: pending[match[0]].pop() if pending[match[0]] else match[0], text)


def _get_structure(tokens: Sequence[Token]) -> dict[InlineTag, tuple[InlineTag | None, int]] | None:
    """Map each paired or ordered tag to its parent span and the number of ordered tags before it.

    A translation must preserve this. Return None if spans overlap or are empty.
    """
    structure: dict[InlineTag, tuple[InlineTag | None, int]] = {}
    spans: list[InlineTag] = []
    ordered_count, is_empty = 0, False
    for token in tokens:
        if isinstance(token, str) or token.role in (TagRole.HIDDEN, TagRole.WRAP):
            is_empty = is_empty and (isinstance(token, InlineTag) or is_space(token))
            continue
        if token.role is TagRole.CLOSING and (is_empty or not spans or spans.pop().text[1:] != token.text[2:]):
            return None
        if _is_structural(token):
            structure[token] = (spans[-1] if spans else None, ordered_count)
        ordered_count, is_empty = ordered_count + token.ordered, token.role is TagRole.OPENING
        if is_empty:
            spans.append(token)
    return None if spans else structure


def _is_structural(tag: InlineTag) -> bool:
    return tag.ordered or tag.role in (TagRole.OPENING, TagRole.CLOSING)


def _split_words(tokens: Sequence[Token]) -> list[Token]:
    return [word for token in tokens for word in (_split_text(token) if isinstance(token, str) else [token])]


def _split_text(text: str) -> list[str]:
    return list(WordBreaker(text, "und")) if _UNSPACED.search(text) else _WORD.findall(text)


def _reinsert_tags(misplaced: set[InlineTag], source: list[Token], target: list[Token]) -> Iterator[Token]:
    """Project the `misplaced` tags. The other tags of `target` stay where they are, and count as words."""
    words: list[Token] = []
    spaced_indices = set()  # Of the words that follow a space.
    for token in target:
        if is_space(token):
            spaced_indices.add(len(words))
        elif token not in misplaced:
            words.append(token)
    tag_positions, end_position, positions = _align_words(misplaced, source, target)
    line_breaks = {
        _find_wrap_index(bisect_left(positions, tag_positions.pop(tag)), words, spaced_indices): tag
        for tag in reversed(list(filter(is_space, tag_positions)))
    }
    root = build_span_tree(tag_positions, end_position, intraword_tags={})
    project_spans(root, [TargetWord("", index, Link(position, 1)) for index, position in enumerate(positions)], {}, {})
    neighbours = dict(zip(source, zip([None, *source], [*source[1:], None], strict=False), strict=False))
    index = 0
    for item in root.flatten():
        if isinstance(item, InlineTag):
            keeps_spaces = item.role is TagRole.STANDALONE or (item.role is TagRole.HIDDEN and index in spaced_indices)
            before, after = (keeps_spaces and token is not None and is_space(token) for token in neighbours[item])
            yield from [*" " * before, item, *" " * after]
        else:
            if index in line_breaks or index in spaced_indices:
                yield line_breaks.get(index, " ")
            yield words[index]
            index += 1


def _align_words(
    misplaced: set[InlineTag], source: list[Token], target: list[Token]
) -> tuple[dict[InlineTag, int], int, list[int]]:
    """Return the source position of each misplaced tag, of the end of the source, and of each target word.

    A tag that `target` has is an anchor even if it is misplaced, so it moves no further than it must.
    """
    target_keys = [token.casefold() if isinstance(token, str) else token for token in target if not is_space(token)]
    present_keys, source_keys, tag_positions = set(target_keys), list[Token](), {}
    position = 0
    for token in source:
        if isinstance(token, InlineTag) and token in misplaced:
            # A span excludes the words inserted at its ends, unless `target` has the closing tag after them.
            follows_insertions = token.role is TagRole.OPENING or (
                token.role is TagRole.CLOSING and token in present_keys
            )
            tag_positions[token] = position = max(position, 2 * len(source_keys) + follows_insertions)
        if not is_space(token) and (isinstance(token, str) or token in present_keys):
            source_keys.append(token.casefold() if isinstance(token, str) else token)
    aligned_keys = zip(target_keys, align_by_position(source_keys, target_keys), strict=True)
    positions = [position for key, position in aligned_keys if key not in misplaced]
    paired_tags = [tag for tag in tag_positions if tag.role in (TagRole.OPENING, TagRole.CLOSING)]
    leaf_starts = [
        tag_positions[first]
        for first, second in pairwise(paired_tags)
        if first.role is TagRole.OPENING
        and second.role is TagRole.CLOSING
        and tag_positions[first] < tag_positions[second]
    ]
    return tag_positions, 2 * len(source_keys) + 1, cover_positions(positions, leaf_starts)


def _find_wrap_index(ideal_index: int, words: list[Token], spaced_indices: set[int]) -> int:
    """Return the nearest word that can start a line: one after a space, or any in a script without spaces."""
    window = range(max(1, ideal_index - _MAX_WRAP_DISTANCE), min(len(words), ideal_index + _MAX_WRAP_DISTANCE + 1))
    nearest = sorted(window, key=lambda index: abs(index - ideal_index))
    initials = {index: word[0] for index in nearest if isinstance(word := words[index], str) and word[0].isalnum()}
    spaced = [index for index in [*initials, *nearest] if index in spaced_indices]
    return [*spaced, *(index for index, initial in initials.items() if _UNSPACED.match(initial)), 0][0]
