"""Sentences to rows of token ids, and rows back to cased, detokenised sentences."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from anchored_nmt.anchoring.names import NameRecognizer
from anchored_nmt.anchoring.placeholders import Clause, renumber_placeholders, restore_spans
from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.codec.reader import Rewrite, SentenceEncoder
from anchored_nmt.codec.synthetic_sources import SyntheticSourceGenerator
from anchored_nmt.codec.vocabulary import MAX_TOKENS, Vocabulary
from anchored_nmt.codec.word_reader import WholeWordEncoder
from anchored_nmt.codec.word_vocabulary import WordVocabulary
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.smt.clause_decoder import ClauseDecoder
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.text.language import find_first_word
from anchored_nmt.text.words import SPECIAL_SYMBOLS, is_word, join_words
from anchored_nmt.workers import release_memory


@dataclass(frozen=True)
class Sentence:
    text: str  # With no tags, and a mask for each placeholder, address or piece of code.
    clauses: list[Clause]


@dataclass(frozen=True)
class EncodedBatch:
    sentences: list[Sentence]
    rows: RaggedArray  # The ids of the clauses that are to be translated, in order.
    sentence_indices: np.ndarray  # [rows]: the index of each one's sentence.
    rare_word_counts: np.ndarray  # [sentences]: how many words of each are rare in the corpus.


class Codec:
    def __init__(
        self,
        pair: LanguagePair,
        vocabulary: Vocabulary,
        smt_model: SmtModel | None = None,
        selections: dict[str, EngineSelection] | None = None,
    ) -> None:
        self.selections = selections or {}  # By target language.
        self.pair, self.vocabulary, self.smt_model = pair, vocabulary, smt_model
        for language_index, meaning in enumerate(pair.semantic_analysers.values() if smt_model else ()):
            meaning.get_learned_translation = partial(smt_model.get_aligned_translation, language_index)  # type: ignore[union-attr]
        self._encoders = threading.local()
        self._clause_decoders: dict[str, ClauseDecoder] = {}

    @cached_property
    def synthetic_source_generator(self) -> SyntheticSourceGenerator | None:
        words, smt_model = self.vocabulary, self.smt_model
        if not smt_model or not isinstance(words, WordVocabulary):
            return None
        return SyntheticSourceGenerator(
            smt_model, words, lambda language_index: self.get_clause_decoder(self.pair.codes[language_index])
        )

    @cached_property
    def _name_recognizers(self) -> dict[str, NameRecognizer]:
        """By source language."""
        pair = self.pair
        return {
            code: NameRecognizer(pair.anchorers[code], pair.languages[pair.get_other_code(code)]) for code in pair.codes
        }

    def get_encoder(self, language: str, for_smt: bool = False) -> SentenceEncoder:
        encoders, name = vars(self._encoders), f"{language} {for_smt}"
        if any(encoder.is_full for encoder in encoders.values()):
            encoders.clear()
            release_memory()  # An encoder's rules form reference cycles, so only the collector can free it.
        if name not in encoders:
            encoders[name] = self._create_encoder(language, for_smt)
        return encoders[name]

    def select_rewrite(self, form: Form, training: bool = False) -> Rewrite:
        """Unknown words are substituted only in input: in training targets they would teach the wrong forms."""
        return (
            Rewrite.ANCHOR if form.anchored else Rewrite.SUBSTITUTE if self.smt_model and not training else Rewrite.NONE
        )

    def encode(self, texts: list[str], form: Form, for_smt: bool = False) -> EncodedBatch:
        """Each text is one sentence with no markup."""
        encoder = self.get_encoder(form.language, for_smt)
        sentences, words = [Sentence(text, []) for text in texts], encoder.tokenise_source(texts)
        parts = encoder.split_clauses(words[words.lengths > 0])
        while True:
            model_input = encoder.build_model_input(
                parts, Rewrite.KEEP_UNKNOWN if for_smt else self.select_rewrite(form)
            )
            ids = model_input.words if for_smt else encoder.encode_subwords(model_input.words)
            if not (is_too_long := (ids.lengths > MAX_TOKENS) & (parts.lengths > 1)).any():
                break
            parts = encoder.halve_rows(parts, is_too_long)
        # Given only punctuation and placeholders, a network would invent a sentence.
        is_translatable = (model_input.words.filter_tokens(encoder.is_word(model_input.words.tokens)).lengths > 0) & (
            ids.lengths <= MAX_TOKENS
        )
        for sentence_index, clause, flag in zip(
            words.row_of_token[parts.starts], encoder.decode_model_input(model_input), is_translatable, strict=True
        ):
            sentences[sentence_index].clauses.append(Clause(*clause, bool(flag)))
        return EncodedBatch(
            sentences,
            ids[is_translatable],
            words.row_of_token[parts.starts][is_translatable],
            words.filter_tokens(encoder.is_rare(words.tokens)).lengths,
        )

    def encode_pairs(self, route: Route, sources: list[str], targets: list[str]) -> tuple[RaggedArray, RaggedArray]:
        """Return a row for each text, however long. A placeholder has the same referent in source and target."""
        encoders = self.get_encoder(route.source.language), self.get_encoder(route.target.language)
        source_rows, target_rows = (
            encoder.decode_model_input(
                encoder.build_model_input(
                    encoder.tokenise_truecased(texts), self.select_rewrite(form, form is route.target)
                )
            )
            for encoder, texts, form in zip(encoders, (sources, targets), (route.source, route.target), strict=True)
        )
        renumbered = [
            renumber_placeholders(*target, source_spans=protected_spans)
            for target, (_, protected_spans) in zip(target_rows, source_rows, strict=True)
        ]
        return encoders[0].encode_rows([words for words, _ in source_rows]), encoders[1].encode_rows(renumbered)

    def decode(self, encoded: EncodedBatch, translations: Iterable[Sequence[int]], language: str) -> list[str]:
        """Return each sentence's translation, given the token ids that translate each of `encoded.rows`."""
        return self.detokenize(encoded.sentences, map(self.vocabulary.decode, translations), language)

    def detokenize(self, sentences: list[Sentence], rows: Iterable[list[str]], language: str) -> list[str]:
        """`rows` has the target words of each clause that is `translated`."""
        remaining_rows = iter(rows)
        return [join_words(self.postprocess_sentence(sentence, remaining_rows, language)) for sentence in sentences]

    def postprocess_sentence(
        self, sentence: Sentence, rows: Iterator[list[str]], language: str, is_sentence_start: bool = True
    ) -> list[str]:
        """Return the cased words of a translation. The first is capitalised only if `is_sentence_start`."""
        tokeniser, words = self.pair.languages[language].tokeniser, []
        name_recognizer, is_upper_case = (
            self._name_recognizers[self.pair.get_other_code(language)],
            _is_upper_case(sentence.text),
        )
        for clause in sentence.clauses:
            clause_words = (
                name_recognizer.recase_translation(next(rows), sentence.text) if clause.translated else clause.words
            )
            clause_words = self.pair.languages[language].contract_negatives(clause_words)
            if is_upper_case and len(clause.words) > 1:
                clause_words = list(map(tokeniser.upper, clause_words))
            words += restore_spans(clause_words, clause.protected_spans)
        if transliterator := self.pair.transliterators[language]:
            words = transliterator.apply(words, sentence.text)
        first = find_first_word(words)
        starts_in_lower_case = next((letter.islower() for letter in sentence.text if letter.isalpha()), True)
        if (
            words
            and is_sentence_start
            and not starts_in_lower_case
            and words[first].islower()
            and is_word(words[first])
        ):
            words[first] = tokeniser.capitalise(words[first])
        return words

    def get_penalty(self, source: str) -> Penalty | None:
        return (
            self.synthetic_source_generator.create_penalty(self.pair.codes.index(source))
            if self.synthetic_source_generator
            else None
        )

    def build_smt_clauses(self, texts: list[str], source: str) -> list[Clause]:
        encoder = self.get_encoder(source, True)
        return [
            Clause(*clause)
            for clause in encoder.decode_model_input(
                encoder.build_model_input(encoder.tokenise_source(texts), Rewrite.KEEP_UNKNOWN)
            )
        ]

    def get_clause_decoder(self, source: str) -> ClauseDecoder:
        assert self.smt_model
        if source not in self._clause_decoders:
            self._clause_decoders[source] = ClauseDecoder(self.smt_model, self.pair, source)
        return self._clause_decoders[source]

    def anchor_rows(self, rows: RaggedArray, language: str) -> RaggedArray:
        """Anchor the token ids that a network has generated."""
        encoder = self.get_encoder(language)
        ids = encoder.encode_subwords(
            encoder.anchor_rows(encoder.table.encode_sentences(list(map(self.vocabulary.decode, rows))))
        )
        return ids.filter_tokens(ids.positions < MAX_TOKENS)

    def _create_encoder(self, language: str, for_smt: bool) -> SentenceEncoder:
        language_index, smt_model = self.pair.codes.index(language), self.smt_model
        if not smt_model or not isinstance(self.vocabulary, WordVocabulary):
            return SentenceEncoder(self.pair, language, self.vocabulary.encode_word)
        if not for_smt:
            return WholeWordEncoder(self.pair, language, smt_model, self.vocabulary.get_token_ids(language_index))
        return WholeWordEncoder(
            self.pair, language, smt_model, dict.fromkeys((*SPECIAL_SYMBOLS, *smt_model.stems[language_index]), 0)
        )


def _is_upper_case(text: str) -> bool:
    """Text in a caseless script is not upper case, even if it quotes an abbreviation."""
    return text.isupper() and 2 * sum(map(str.isupper, text)) > sum(map(str.isalpha, text))
