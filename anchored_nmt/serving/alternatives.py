"""Alternative translations of each source word, and the span of the draft that they replace."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import regex

from anchored_nmt.alignment.links import Alignment
from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.anchoring.sense_selection import SenseSelector
from anchored_nmt.lexicon.lexicon import flip_pairs
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.preparation.inheritance import find_prepared_data
from anchored_nmt.preparation.training_inputs import TrainingInputs, has_training_inputs
from anchored_nmt.smt.options import compute_span_ids
from anchored_nmt.smt.words import COPY_CLASSES, ExtendedWordTable
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS
from anchored_nmt.text.words import JOINER, is_word, join_words

_MAX_OPTIONS = 8
_MAX_WORDS = 400  # Aligning is quadratic.
_APOSTROPHES = str.maketrans("’ʼ", "''")
_SENTENCE_START = regex.compile(rf"(?r)(?:^|[{SENTENCE_TERMINATORS}])\W*")  # It matches backwards from the end.
_WORDLIKE = regex.compile(r"\w")

Span = tuple[int, int]
Phrase = Sequence[str]


@dataclass(frozen=True)
class Word:
    source: Annotated[str, "source"]
    part: Annotated[int, "part"]
    # Replacements for that part. The first is the current text, and may be empty.
    options: Annotated[list[str], "options"]


@dataclass(frozen=True)
class Alternatives:
    parts: Annotated[list[str], "parts"]  # The translation, in pieces.
    words: Annotated[list[Word], "words"]  # In the source's order.


class AlternativeFinder:
    def __init__(self, model_directory: ModelDirectory, pipeline: Pipeline) -> None:
        self._model_directory, self._pipeline, self._codec = model_directory, pipeline, pipeline.codec
        pair, to = pipeline.codec.pair, pipeline.target_language
        self._source, self._target = pair.languages[pair.get_other_code(to)], pair.languages[to]
        self._anchorer = pair.anchorers[self._source.code]
        self._aligner = pipeline.aligner

    def find_alternatives(self, source: str, translation: str) -> Alternatives:
        text, words = unicodedata.normalize("NFC", translation), self._tokenise_source(source)
        target_words = self._target.tokeniser.split(text)
        if max(len(words), len(target_words)) > _MAX_WORDS:
            return Alternatives([text], [])
        spans = self._find_target_spans(words, target_words, text, self._pipeline.align(source))
        options = self._collect_options([words[n] for n in _find_word_indices(words)])
        parts, part_indices = _split_at_spans(text, spans)
        candidates = [
            Word(join_words([words[n]]), part_indices[n], self._format_options(choices, text, spans[n]))
            for n, choices in zip(_find_word_indices(words), options, strict=True)
        ]
        return Alternatives(parts, [word for word in candidates if len(word.options) > 1])

    def _tokenise_source(self, text: str) -> list[str]:
        encoder = self._codec.get_encoder(self._source.code, bool(self._codec.smt_model))
        return encoder.table.decode_ids(encoder.split_unspaced.apply(encoder.tokenise_source([text])))[0]

    def _find_target_spans(
        self, words: list[str], target_words: list[str], text: str, alignment: Alignment | None
    ) -> list[Span]:
        """Return each word's target span, with its trailing space. An unaligned word gets an empty span."""
        affinities = self._aligner.compute_affinities(words, target_words, alignment)
        links = self._aligner.align_words(words, target_words, affinities, None)
        linked: dict[int, Span] = {}
        previous = None
        for position, (link, span) in enumerate(zip(links, _locate_words(target_words, text), strict=True)):
            # A link that only position supports would offer to replace some other word.
            source_index = link.source if link and span and (link.source, position) in affinities else None
            if source_index is not None and span and (source_index not in linked or source_index == previous):
                linked[source_index] = linked.get(source_index, span)[0], span[1] + text.startswith(" ", span[1])
            previous = source_index
        spans = [(0, 0)]
        for index in range(len(words)):
            spans.append(linked.get(index, (spans[-1][1], spans[-1][1])))
        return spans[1:]

    def _collect_options(self, words: list[str]) -> list[list[Phrase]]:
        """Best first."""
        candidates = self._get_phrase_options(words) if self._codec.smt_model else list(map(self._get_senses, words))
        return [
            [self._anchorer.get_correction(word) or (), *options, self._anchorer.translate(word) or ()]
            for word, options in zip(words, candidates, strict=True)
        ]

    def _get_phrase_options(self, words: list[str]) -> list[list[Phrase]]:
        if not words:
            return []
        engine = self._codec.get_clause_decoder(self._source.code)
        options = engine.build_options([Clause([word], []) for word in words])
        scores, vocabulary = (
            engine.decoder.score_options(options),
            ExtendedWordTable(engine.decoder.words, options.new_words),
        )
        targets = list(options.targets)
        return [
            [
                vocabulary.decode_ids(targets[arc])
                for arc in sorted(arcs, key=scores.__getitem__, reverse=True)
                if set(targets[arc]).isdisjoint(COPY_CLASSES)
            ]
            for arcs in options.arcs[compute_span_ids(np.arange(len(words)))]
        ]

    def _get_senses(self, word: str) -> list[Phrase]:
        headwords = [self._anchorer.get_key(word), *self._anchorer.analyser.find_headwords(word)]
        senses = [sense for headword in headwords for sense in self._dictionary.get(headword, ())]
        return [sense.split() for sense in sorted(senses, key=self._target.get_count, reverse=True)]

    @cached_property
    def _dictionary(self) -> dict[str, list[str]]:
        """The model stores one translation per word and direction; the run's lexicon has all the senses."""
        if (data := find_prepared_data(self._model_directory)) and has_training_inputs(data):
            pairs = TrainingInputs.load(data).lexicon.orient_from(self._source.code).senses
        else:
            pairs = flip_pairs(self._codec.pair.anchorers[self._target.code].anchors.entries.items())
        return SenseSelector(self._source, self._target).group_translations(pairs)

    def _format_options(self, options: list[Phrase], text: str, span: Span) -> list[str]:
        """Add the capitalisation and spaces that `span` of `text` requires, and remove duplicates."""
        (start, end), key = span, self._target.get_key
        before, current, after = text[:start], text[start:end], text[end:]
        formatted = {key(current.strip()): current}
        for phrase in (phrase for phrase in options if any(map(is_word, phrase))):
            option = join_words(phrase)
            if _SENTENCE_START.match(before) and text[start : start + 1].isupper():
                option = self._target.tokeniser.capitalise(option)
            prefix = _get_separator(before[-1], phrase[0]) if _WORDLIKE.match(before[-1:]) else ""
            is_followed = current.endswith(" ") or _WORDLIKE.match(after) or (not current and before.endswith(" "))
            formatted.setdefault(
                key(option), prefix + option + (_get_separator(phrase[-1], after[:1]) if is_followed and after else "")
            )
        return list(formatted.values())[: 1 + _MAX_OPTIONS]


def _find_word_indices(words: list[str]) -> list[int]:
    return [index for index, word in enumerate(words) if is_word(word)]


def _locate_words(words: list[str], text: str) -> list[Span | None]:
    """Return each word's character span in `text`, or None if tokenisation changed its spelling."""
    spans: list[Span | None] = []
    text, end = text.translate(_APOSTROPHES), 0
    for word in (word.strip(JOINER).translate(_APOSTROPHES) for word in words):
        start = text.find(word, end) if word else -1
        end = end if start < 0 else start + len(word)
        spans.append(None if start < 0 else (start, end))
    return spans


def _split_at_spans(text: str, spans: list[Span]) -> tuple[list[str], dict[int, int]]:
    """Return the parts of `text`, and a map from span index to part index."""
    parts, part_indices, offset = [], {}, 0
    for (start, end), index in sorted((span, index) for index, span in enumerate(spans)):
        parts += [text[offset:start], text[start:end]]
        part_indices[index], offset = len(parts) - 1, end
    return [*parts, text[offset:]], part_indices


def _get_separator(left: str, right: str) -> str:
    """A space, except in a script that has none, or beside a clitic such as French l'."""
    return " " if " " in join_words([left, right]) else ""
