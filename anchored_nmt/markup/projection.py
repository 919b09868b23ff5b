"""Restoring a sentence's tags in an engine's output, from the engine's alignment and the dictionary aligner's."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import regex

from anchored_nmt.alignment.competitive_linking import Affinities, Link, WordAligner
from anchored_nmt.alignment.links import Alignment
from anchored_nmt.anchoring.final_punctuation import FinalPunctuation, split_final_punctuation
from anchored_nmt.markup.detokenization import (
    TokenizedText,
    detokenize_with_tags,
    embed_intraword_tags,
    get_adjacent_characters,
)
from anchored_nmt.markup.placement import Span, TargetWord, build_span_tree, project_spans
from anchored_nmt.markup.scanner import BRACKETS, QUOTES
from anchored_nmt.markup.tags import InlineTag, TagRole
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word

_WHOLE_ELEMENT = regex.compile(r"/>$|.</|^\[\^?\d")


class TagProjector:
    def __init__(
        self,
        source: Language,
        target: Language,
        aligner: WordAligner,
        final_punctuation: FinalPunctuation,
        translate: Callable[[str], str],
    ) -> None:
        """`translate` retranslates a span's words if the sentence's translation omits them."""
        self._source, self._target = source, target
        self._aligner, self._final_punctuation, self._translate = aligner, final_punctuation, translate

    def project_tags(
        self, prose: str, tags: list[InlineTag], translation: str, entities: dict[int, str], alignment: Alignment | None
    ) -> str:
        """Return `translation` with `tags` projected into it. `entities` maps code points to their escapes."""
        translation, quotes = _strip_quotes(translation, tags)
        sentence, (translation, final_punctuation) = (
            split_final_punctuation(prose)[0],
            self._final_punctuation.split_translation(translation, prose),
        )
        source, target = (
            TokenizedText.from_text(sentence, self._source),
            TokenizedText.from_text(translation, self._target),
        )
        links, affinities = self._align_words(source, tags, target, quotes, alignment)
        tag_indices = {tag: source.count_words_before(tag.offset) for tag in tags}
        root = build_span_tree(tag_indices, len(source.words), _find_intraword_tags(source, tags))
        words = [TargetWord(word.translate(entities), index, links[index]) for index, word in enumerate(target.words)]
        project_spans(root, words, affinities, _find_attachments(source, tags), partial(self._translate_span, source))
        for span in root.walk():
            embed_intraword_tags(span, source)
        pieces = list(root.flatten())
        self._restore_case(pieces, source, target)
        return detokenize_with_tags(pieces, source, target, final_punctuation)

    def _align_words(
        self,
        source: TokenizedText,
        tags: list[InlineTag],
        target: TokenizedText,
        quotes: list[tuple[int, str]],
        alignment: Alignment | None,
    ) -> tuple[Sequence[Link | None], Affinities]:
        """Skip the full word alignment if the engine's own quotes and brackets agree with the aligner."""
        hints = _compute_alignment_hints(source, tags, target, quotes)
        is_complete = len(quotes) == len(tags) and not _find_intraword_tags(source, tags)
        is_complete &= sum(map(len, set(hints or ()))) == len(source.words)
        if hints and all(hints) and is_complete and self._aligner.is_consistent(source.words, target.words, hints):
            return [Link(hint.start, 1) for hint in hints], {}
        affinities = self._aligner.compute_affinities(source.words, target.words, alignment)
        return self._aligner.align_words(source.words, target.words, affinities, hints), affinities

    def _translate_span(self, source: TokenizedText, span: Span) -> str:
        return self._translate(" ".join(map(self._source.truecase_word, source.words[span.start : span.end])))

    def _restore_case(self, pieces: list[TargetWord | InlineTag], source: TokenizedText, target: TokenizedText) -> None:
        """Capitalise the first word of the sentence, and of each quotation, after reordering."""
        words = [piece for piece in pieces if isinstance(piece, TargetWord)]
        capitalise = self._target.tokeniser.capitalise
        if words and target.words and words[0].index != 0 and target.words[0].istitle():
            for item in words:
                item.text = self._target.truecase_word(item.text) if item.index == 0 else item.text
            words[0].text = capitalise(words[0].text) if is_word(words[0].text) else words[0].text
        for tag, word in pairwise(pieces):
            if isinstance(tag, InlineTag) and tag.role is not TagRole.CLOSING and tag.text[0] in QUOTES + "'‘":
                first = "".join(source.words[source.count_words_before(tag.offset) :][:1])
                is_added = first.istitle() and self._source.truecase_word(first).islower()
                if is_added and isinstance(word, TargetWord) and is_word(word.text):
                    word.text = capitalise(word.text)


def _strip_quotes(translation: str, tags: list[InlineTag]) -> tuple[str, list[tuple[int, str]]]:
    """Remove the engine's quotes or brackets for `tags`. Return the text, and each removed one with its offset."""
    kinds = "".join(
        kind for kind in (QUOTES, BRACKETS) if any(tag.plain_text and tag.plain_text in kind for tag in tags)
    )
    if not kinds:
        return translation, []
    text, quotes = "", []
    parts = regex.split(rf"((?: *[{regex.escape(kinds)}])+ *)", translation)
    for part, delimiters, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        text += part
        quotes += [(len(text), character) for character in delimiters.replace(" ", "")]
        is_attached = after[:1] in ",.;:!?" and not delimiters.endswith(" ")
        text += " " if " " in delimiters and text and after and not is_attached else ""
    return text + parts[-1], quotes


def _compute_alignment_hints(
    source: TokenizedText, tags: list[InlineTag], target: TokenizedText, quotes: list[tuple[int, str]]
) -> list[range] | None:
    """Return each target word's source range between the same two delimiters, or None if the delimiters differ."""
    delimiters = [tag for tag in tags if tag.plain_text]
    if not delimiters or [tag.plain_text in QUOTES for tag in delimiters] != [text in QUOTES for _, text in quotes]:
        return None
    source_bounds = [0, *(source.count_words_before(tag.offset) for tag in delimiters), len(source.words)]
    target_bounds = [target.count_words_before(offset) for offset, _ in quotes]
    return [range(*source_bounds[bisect_right(target_bounds, index) :][:2]) for index in range(len(target.words))]


def _find_intraword_tags(source: TokenizedText, tags: list[InlineTag]) -> dict[InlineTag, int]:
    """Map each tag that splits a word, and encloses nothing outside it, to that word's index."""
    word_indices: dict[InlineTag, int] = {}
    offsets = [tag.offset for tag in tags]
    for word_index, (start, end) in enumerate(zip(source.starts, source.ends, strict=True)):
        group = tags[bisect_right(offsets, start) : bisect_left(offsets, end)]
        group += [tag.partner for tag in group if tag.partner]
        if group and all(
            (tag.partner or tag.role is TagRole.STANDALONE) and start <= tag.offset <= end for tag in group
        ):
            tag_indices = list(map(tags.index, group))
            word_indices |= dict.fromkeys(tags[min(tag_indices) : max(tag_indices) + 1], word_index)
    return word_indices


def _find_attachments(source: TokenizedText, tags: list[InlineTag]) -> dict[InlineTag, int]:
    """Map each object or footnote that touches exactly one word to that word's index. Half a pair is not attached."""
    attachments = {}
    for tag in tags:
        touches_left, touches_right = (bool(character.strip()) for character in get_adjacent_characters(tag, source))
        if tag.role is TagRole.STANDALONE and _WHOLE_ELEMENT.search(tag.text) and touches_left != touches_right:
            attachments[tag] = source.count_words_before(tag.offset) - touches_left
    return attachments
