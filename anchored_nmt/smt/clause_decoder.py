"""Phrase-based decoding of clauses of text, with or without the pointer network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, product

import numpy as np

from anchored_nmt.alignment.links import Alignment
from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.arrays.ragged import RaggedArray, split_into_blocks
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.smt.constraints import DecodingConstraints
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.oov import OovTranslator
from anchored_nmt.smt.options import Derivations, TranslationOptions
from anchored_nmt.smt.pointer.decoder import PointerDecoder, PointerVocabulary, load_word_features
from anchored_nmt.smt.pointer.insertions import add_function_words
from anchored_nmt.smt.words import COPY_CLASSES, NUMBER, ExtendedWordTable, classify_literal
from anchored_nmt.text.words import PLACEHOLDERS

_BLOCK_WORDS = 10_000

Tensors = Mapping[str, np.ndarray]  # The pointer network's weights.


@dataclass(frozen=True)
class DecodedClause:
    alignment: Alignment  # Its `target_words` are the translation.
    score: float  # Of the chosen options, without the language models.


class ClauseDecoder:
    def __init__(self, smt_model: SmtModel, pair: LanguagePair, source: str) -> None:
        self._smt_model, self._anchorer, self._language_index = (
            smt_model,
            pair.anchorers[source],
            pair.codes.index(source),
        )
        self.decoder = decoder = smt_model.decoders[self._language_index]
        self._constraints = DecodingConstraints(
            decoder.words,
            pair.semantic_analysers[source],
            pair.semantic_analysers[pair.get_other_code(source)],
            smt_model.numbers_precede_nouns,
        )
        self._target = pair.semantic_analysers[pair.get_other_code(source)]
        self._vocabularies: PointerVocabulary | None = None
        source_words, target_words = smt_model.function_words[:: -1 if self._language_index else 1]
        agreeing = [word for word in self._constraints.get_weak_negators() if word not in target_words]
        # The source language's ids, then the target language's.
        self.function_words = tuple(
            np.array(decoder.words.encode_words(words), np.int64) for words in (source_words, target_words + agreeing)
        )

    @cached_property
    def _oov_translator(self) -> OovTranslator:
        decoder = self.decoder
        return OovTranslator(
            decoder.table, decoder.words, self._smt_model.stems[self._language_index], self._anchorer, decoder.config
        )

    def create_pointer_decoder(self, tensors: Tensors) -> PointerDecoder:
        """The pointer vocabulary is cached, since only the weights change during a run."""
        self._vocabularies = self._vocabularies or PointerVocabulary(
            load_word_features(tensors), self.decoder, self._language_index
        )
        return PointerDecoder(self.decoder, self._vocabularies, tensors, self._language_index)

    def build_options(self, clauses: Sequence[Clause], uses_pointer: bool = False) -> TranslationOptions:
        words = ExtendedWordTable(self.decoder.words, ())
        source = RaggedArray.from_lists([words.encode_words(clause.words) for clause in clauses])
        kinds = [self._classify_span(span.words) for clause in clauses for span in clause.protected_spans]
        source.tokens[np.isin(source.tokens, words.encode_words(PLACEHOLDERS))] = kinds
        return self._apply_constraints(
            self.decoder.build_options(source, words.added.words, self._oov_translator), uses_pointer
        )

    def _classify_span(self, span_words: list[str]) -> int:
        """Return a protected span's copy class. A span for a multi-word number contains its translation."""
        return (
            NUMBER
            if len(span_words) > 1 and self._target.get_value(" ".join(span_words))
            else classify_literal(span_words[0])
        )

    def build_options_from_ids(self, words: RaggedArray, uses_pointer: bool) -> TranslationOptions:
        """`words` has only in-vocabulary ids, so no OOV candidates are generated."""
        return self._apply_constraints(self.decoder.build_options(words), uses_pointer)

    def _apply_constraints(self, options: TranslationOptions, uses_pointer: bool) -> TranslationOptions:
        return self._constraints.constrain_options(
            add_function_words(options, self.decoder, *self.function_words) if uses_pointer else options
        )

    def decode(self, clauses: Sequence[Clause], pointer: Tensors | None = None) -> list[DecodedClause]:
        """Return each clause's translation, which has each of its placeholders once."""
        blocks = split_into_blocks(np.array([len(clause.words) for clause in clauses], np.int64), _BLOCK_WORDS)
        clause_blocks = ([clauses[index] for index in block] for block in blocks if len(block))
        return [decoded for block in clause_blocks for decoded in self._decode_block(block, pointer)]

    def _decode_block(self, clauses: Sequence[Clause], pointer: Tensors | None) -> Iterator[DecodedClause]:
        options = self.build_options(clauses, bool(pointer))
        derivations, rows = self.search_derivations(clauses, options, pointer)
        clause_indices = derivations.options.row_of_token
        starts, sizes = (
            derivations.starts - options.source.starts[clause_indices],
            options.targets.lengths[derivations.options.tokens],
        )
        steps = zip(starts.tolist(), derivations.lengths.tolist(), sizes.tolist(), strict=True)
        scores = np.bincount(clause_indices, derivations.scores, len(clauses)).tolist()
        for clause, row, step_count, score in zip(
            clauses, rows, derivations.options.lengths.tolist(), scores, strict=True
        ):
            yield DecodedClause(_align_steps(clause.words, row, islice(steps, step_count)), score)

    def search_derivations(
        self, clauses: Sequence[Clause], options: TranslationOptions, pointer: Tensors | None
    ) -> tuple[Derivations, list[list[str]]]:
        """Return the best derivations over `options`, and their target words."""
        words = ExtendedWordTable(self.decoder.words, options.new_words)
        copies = np.zeros(len(options.source.tokens), np.int64)
        copies[np.isin(options.source.tokens, COPY_CLASSES)] = words.encode_words(
            span.placeholder for clause in clauses for span in clause.protected_spans
        )
        derivations = (self.create_pointer_decoder(pointer) if pointer else self.decoder).find_best_derivations(options)
        return derivations, words.decode_rows(derivations.fill_copies(copies))


def _align_steps(source: list[str], target: list[str], steps: Iterable[tuple[int, int, int]]) -> Alignment:
    """Each step is a source span's start and length, and its count of target tokens. A token may hold several words."""
    source_offsets, target_offsets = (
        [0, *accumulate(len(token.split()) for token in tokens)] for tokens in (source, target)
    )
    links: list[tuple[int, int]] = []
    position = 0
    for start, length, size in steps:
        source_span = range(source_offsets[start], source_offsets[start + length])
        links += product(source_span, range(target_offsets[position], target_offsets[position + size]))
        position += size
    return Alignment(" ".join(source).split(), " ".join(target).split(), links)
