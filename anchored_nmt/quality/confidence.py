"""Unsupervised quality estimation from a trained run: an approximation of sentence chrF, from 0 to 1."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Route
from anchored_nmt.codec.vocabulary import MAX_TOKENS
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.decoding.scoring import compute_log_probabilities
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.evaluation.metrics import compute_sentence_chrf
from anchored_nmt.langid.frequencies import score_language
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.quality.examples import Examples
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.language import Language
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import is_word, join_words

# By least squares against sentence chrF; docs/guides/quality.md names the text.
_CERTAINTY_WEIGHT, _ROUND_TRIP_WEIGHT, _DICTIONARY_WEIGHT, _RARITY_WEIGHT = 0.76, 0.1, 0.17, -0.22
# The exponent emphasises high-probability tokens over differences among low-probability ones.
_PROBABILITY_EXPONENT = 3
_MISMATCH_FACTOR = 0.1  # The factor for a negation or number that may be wrong, which chrF would hardly notice.
_RARE_COUNT = 5
_MAX_CHUNK_WORDS = 80
_SAMPLED_LINES = 200


class Confidence:
    def __init__(self, model_directory: ModelDirectory, codec: Codec, device: str = "auto") -> None:
        self._model_directory, self._codec, self._backend = (
            model_directory,
            codec,
            TorchBackend(model_directory, device),
        )

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        corrections: str | os.PathLike[str] | None = None,
        encoding: str = "utf-8",
        device: str = "auto",
    ) -> "Confidence":
        model_directory = ModelDirectory.open_network(Path(path), "confidence")
        return cls(model_directory, model_directory.load_codec(corrections, encoding), device)

    def score(self, examples: Examples, to: str | None = None) -> list[float]:
        """Return a score per document (by default, per line). If `to` is None, the target language is detected."""
        route = self._model_directory.get_route(to or self._detect_target(examples))
        return [score for block in examples.iter_blocks() for score in self._score_block(block, route)]

    def _detect_target(self, examples: Examples) -> str:
        if len(self._model_directory.routes) == 1 or not examples.sources:
            return next(iter(self._model_directory.routes))
        step, (first, second) = len(examples.sources) // _SAMPLED_LINES + 1, self._codec.pair.languages.values()
        texts = " ".join(examples.sources[::step]), " ".join(examples.translations[::step])
        margins = [score_language(text, first, second) - score_language(text, second, first) for text in texts]
        if abs(margins[0] - margins[1]) < 0.1:
            raise AnchoredError(
                f"the text does not show which way it was translated; add --to {first.code} or {second.code}"
            )
        return second.code if margins[0] > margins[1] else first.code

    def _score_block(self, examples: Examples, route: Route) -> list[float]:
        """A document's score is the length-weighted mean of its chunks' scores."""
        languages = [self._codec.pair.languages[form.language] for form in (route.source, route.target)]
        lines = list(_split_chunks(examples, *languages))
        sources, translations = map(list, zip(*chain.from_iterable(lines), strict=True))
        document_ids = examples.documents.row_of_token.repeat(list(map(len, lines)))
        weights = np.array([len(source) + 1 for source in sources])
        scores = self._score_chunks(sources, translations, route)
        return (np.bincount(document_ids, scores * weights) / np.bincount(document_ids, weights)).tolist()

    def _score_chunks(self, sources: list[str], translations: list[str], route: Route) -> np.ndarray:
        codec, language = self._codec, self._codec.pair.languages[route.source.language]
        source, target = (
            rows.filter_tokens(rows.positions < MAX_TOKENS) for rows in codec.encode_pairs(route, sources, translations)
        )
        network = self._backend.load_network(route.network)
        values = compute_log_probabilities(
            network, source, target, route.get_language_indices(self._model_directory.languages)
        )
        certainty = np.add.reduceat(np.exp(_PROBABILITY_EXPONENT * values.tokens), values.starts) / values.lengths
        back_translations = self._backend.translate(target, route.reversed(), beam=1)
        decoded = ([" ".join(codec.vocabulary.decode(row)) for row in rows] for rows in (back_translations, source))
        round_trip = compute_sentence_chrf(*decoded) / 100
        pipeline = Pipeline(codec, language.code)
        word_by_word = pipeline.translate_with(WordByWordEngine(codec, language.code), sources)
        dictionary = compute_sentence_chrf(translations, word_by_word) / 100
        rare = np.array([_compute_rare_fraction(text, language) for text in sources])
        scores = (
            _CERTAINTY_WEIGHT * certainty
            + _ROUND_TRIP_WEIGHT * round_trip
            + _DICTIONARY_WEIGHT * dictionary
            + _RARITY_WEIGHT * rare
        )
        # The network's score is meaningless if the source has no words or the translation is empty.
        for index, (text, translation) in enumerate(zip(sources, translations, strict=True)):
            if not any(map(is_word, language.tokeniser.split(text))) or not translation.strip():
                scores[index] = text.split() == translation.split() or dictionary[index]
        changed = pipeline.checker.detect_changes(sources, translations)
        return scores.clip(0, 1) * np.where(changed, _MISMATCH_FACTOR, 1)


def _split_chunks(examples: Examples, source: Language, target: Language) -> Iterator[list[tuple[str, str]]]:
    """Split each line into short pairs: by sentence if the sentence counts match, and then into equal-length parts."""
    sentences = (
        split_sentences(examples.sources, source.primary_code),
        split_sentences(examples.translations, target.primary_code),
    )
    for left, right in zip(*sentences, strict=True):
        chunks = []
        for pair in (
            zip(left, right, strict=True) if len(left) == len(right) else [(join_words(left), join_words(right))]
        ):
            words = source.tokeniser.split(pair[0]), target.tokeniser.split(pair[1])
            count = max(map(len, words)) // _MAX_CHUNK_WORDS + 1
            for part in range(count):
                texts = [
                    join_words(tokens[len(tokens) * part // count : len(tokens) * (part + 1) // count])
                    for tokens in words
                ]
                chunks.append((texts[0], texts[1]))
        yield chunks


def _compute_rare_fraction(text: str, language: Language) -> float:
    words = list(filter(is_word, language.tokeniser.split(text)))
    return sum(language.get_count(word) < _RARE_COUNT for word in words) / max(1, len(words))
