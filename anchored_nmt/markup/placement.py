"""Tag projection: given a word alignment from any aligner, put each tag around the words aligned with its span."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from math import isqrt

from anchored_nmt.alignment.competitive_linking import Affinities, Link
from anchored_nmt.markup.tags import InlineTag, TagRole

_UNALIGNED_SCORE = -0.01  # An unaligned word stays outside a span, unless aligned words surround it.
_PLACED_SPAN_WEIGHT = 100.0
_MAX_SIBLINGS = 100  # Each span scores all of its parent's items, so more than this are grouped.


@dataclass(eq=False)
class TargetWord:
    text: str
    index: int | None  # In the translation. None if the projection inserted it.
    link: Link | None


@dataclass(eq=False)
class Span:
    """A pair of tags, a standalone tag, or the half of a pair that is in this sentence."""

    start: int  # Source word indices.
    end: int
    opener: InlineTag | None = None
    closer: InlineTag | None = None
    intraword_tags: list[InlineTag] = field(default_factory=list)  # Instead of those two, the tags inside one word.
    children: "list[Span]" = field(default_factory=list)  # In source order.
    items: "list[TargetWord | Span]" = field(default_factory=list)  # In target order.

    def walk(self) -> Iterator["Span"]:
        """Yield this span and its descendants, parents first."""
        for span in (queue := [self]):
            yield span
            queue += span.children

    def flatten(self) -> Iterator[TargetWord | InlineTag]:
        """Yield the words and tags in target order. Iterative, since a document may nest thousands of spans."""
        stack: list[TargetWord | Span | InlineTag | None] = [self]
        while stack:
            if isinstance(item := stack.pop(), Span):
                stack += [item.closer, *reversed(item.items), *reversed(item.intraword_tags), item.opener]
            elif item:
                yield item


def build_span_tree(
    tag_indices: Mapping[InlineTag, int], word_count: int, intraword_tags: Mapping[InlineTag, int]
) -> Span:
    """`tag_indices` has the number of source words before each tag, and `intraword_tags` the word around a tag."""
    stack, grouped_words = [Span(0, word_count)], set()
    for tag, index in tag_indices.items():
        if tag in intraword_tags:
            if (word_index := intraword_tags[tag]) not in grouped_words:
                grouped_words.add(word_index)
                group = [other for other in tag_indices if intraword_tags.get(other) == word_index]
                stack[-1].children.append(Span(word_index, word_index + 1, intraword_tags=group))
        elif tag.role is not TagRole.CLOSING:
            span = Span(index, word_count if tag.role is TagRole.OPENING else index, tag)
            stack[-1].children.append(span)
            stack += [span] * (tag.role is TagRole.OPENING)
        elif len(stack) > 1:
            span = stack.pop()
            span.end, span.closer = index, tag
        else:  # It was opened in an earlier sentence.
            stack[0].children = [Span(0, index, closer=tag, children=stack[0].children)]
    return stack[0]


def project_spans(
    root: Span,
    words: list[TargetWord],
    affinities: Affinities,
    attachments: Mapping[InlineTag, int],
    translate_span: Callable[[Span], str] = lambda span: "",
) -> None:
    """Distribute `words` over the `items` of `root` and its descendants. Only a word with a sure link is reordered.

    `attachments` has the source word that a standalone tag must stay beside. `translate_span` supplies the text of a
    span whose words the translation omits.
    """
    root.items = list(words)
    aligned_indices = {word.link.source for word in words if word.link}
    for parent in root.walk():
        if len(siblings := parent.children) > _MAX_SIBLINGS:
            size = isqrt(len(siblings))
            groups = [siblings[start : start + size] for start in range(0, len(siblings), size)]
            parent.children = [Span(group[0].start, group[-1].end, children=group) for group in groups]
        for span in parent.children:
            if span.start < span.end:
                if _enclose_best_run(span, parent) or _enclose_shared_word(span, parent, affinities):
                    continue
                if aligned_indices.isdisjoint(range(span.start, span.end)) and (text := translate_span(span)):
                    span.items = [TargetWord(text, None, Link(span.start, 1))]
            parent.items.insert(_find_insertion_index(span, parent, attachments), span)


def _score_item(item: TargetWord | Span, span: Span) -> float:
    """Positive if `item` belongs inside `span`, and negative if outside."""
    if isinstance(item, Span):
        return -_PLACED_SPAN_WEIGHT
    if not item.link:
        return _UNALIGNED_SCORE
    return item.link.weight if span.start <= item.link.source < span.end else -item.link.weight


def _enclose_best_run(span: Span, parent: Span) -> bool:
    """Move the highest-scoring run of `parent.items` into `span`, and return whether there is one.

    A word with a sure link is moved across a tag if it is on the wrong side, since one pair cannot enclose two runs.
    """
    items = parent.items
    scores = [_score_item(item, span) for item in items]
    prefix_sums = [0, *accumulate(scores)]
    from_start, to_end = bool(span.closer and not span.opener), bool(span.opener and not span.closer)
    best_score, start, end, min_index = -_PLACED_SPAN_WEIGHT * len(items) - 1, 0, 0, 0
    for index, total in enumerate(prefix_sums):  # Kadane's maximum subarray.
        min_index = index if total <= prefix_sums[min_index] and not from_start else min_index
        if total - prefix_sums[min_index] > best_score + 1e-9 and (not to_end or index == len(items)):
            best_score, start, end = total - prefix_sums[min_index], min_index, index
    if start == end and not (from_start or to_end):
        return False
    is_sure = [isinstance(item, Span) or bool(item.link and item.link.sure) for item in items]
    is_inside = [scores[index] > 0 if is_sure[index] else start <= index < end for index in range(len(items))]
    span.items = [item for item, inside in zip(items, is_inside, strict=True) if inside]
    parent.items = [item for item, inside in zip(items, is_inside, strict=True) if not inside]
    parent.items.insert(len(parent.items) if to_end else is_inside[:start].count(False), span)
    return True


def _enclose_shared_word(span: Span, parent: Span, affinities: Affinities) -> bool:
    """Enclose a word that translates one of the span's together with its neighbour, as glace does ice and cream."""
    candidates = [
        (affinities.get((source_index, item.index), 0), item_index)
        for item_index, item in enumerate(parent.items)
        if isinstance(item, TargetWord) and item.index is not None and item.link
        for source_index in range(max(span.start, item.link.source - 2), min(span.end, item.link.source + 3))
    ]
    affinity, item_index = max(candidates, default=(0, 0))
    if affinity:
        span.items, parent.items[item_index] = [parent.items[item_index]], span
    return bool(affinity)


def _find_insertion_index(span: Span, parent: Span, attachments: Mapping[InlineTag, int]) -> int:
    """Return the index beside the word that `span` is attached to, or else the best split of `parent.items`."""
    if span.start == parent.end:
        return len(parent.items)
    if span.opener and span.opener in attachments and span.start != parent.start:
        source_index = attachments[span.opener]
        indices = [  # Of that word's translation, and of the earlier tags that follow the same word.
            index
            for index, item in enumerate(parent.items)
            if (isinstance(item, TargetWord) and item.link and item.link.source == source_index)
            or (isinstance(item, Span) and item.opener and attachments.get(item.opener) == source_index < span.start)
        ]
        if indices:
            return indices[-1] + 1 if source_index < span.start else indices[0]
    prefix = Span(-1, span.start)
    scores = [
        1.0 + _PLACED_SPAN_WEIGHT * (item.start == item.end) if isinstance(item, Span) else _score_item(item, prefix)
        for item in parent.items
    ]
    prefix_sums = [0, *accumulate(scores)]
    return prefix_sums.index(max(prefix_sums))
