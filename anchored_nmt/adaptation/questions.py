"""Active learning: selecting the sentences and words of a text whose translations would improve a model most."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse, pairwise
from pathlib import Path

from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.codec.codec import Codec
from anchored_nmt.errors import AnchoredError
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.text.words import is_word, join_words
from anchored_nmt.translator import Translator

_DECAY = 0.5  # Of a feature's weight, for each translated sentence that has it.
_HEADWORD_WEIGHT, _BIGRAM_WEIGHT = 0.5, 0.5  # Relative to the weight of an OOV word.
_MAX_CANDIDATES = 50_000  # To choose from.
_LENGTH_OFFSET = 10  # Added to a sentence's length, so that fragments do not win.


def build_question_rows(
    model_directory: ModelDirectory, path: Path, to: str, encoding: str, sentences: int, words: int
) -> list[tuple[str, str, str]]:
    """Return rows of source, draft and doubts: the sentences in order of gain, and then the words."""
    route, codec = model_directory.get_route(to), model_directory.load_codec()
    source, language_index = route.source.language, route.get_language_indices(model_directory.languages)[0]
    text = Sample.from_files([path], source, encoding).take_evenly(_MAX_CANDIDATES)
    lookups = zip(text, model_directory.memory.look_up_lines(text, route.target.language), strict=True)
    text = [sentence for sentence, segments in lookups if not segments[0].translation]
    translator = Translator(model_directory, codec)
    text = list(filterfalse(translator.get_pipeline(to).segmenter.is_in_target, text))
    if not text:
        raise AnchoredError(f"{path}: has no {source} sentence that the model does not remember; check it, and --to")
    selector = QuestionSelector(
        codec, source, text, (entry.pair[language_index] for entry in model_directory.memory.read_entries())
    )
    selected = selector.select_sentences(sentences)
    drafts = translator.drafts(selected, to)
    rows = [(sentence, draft.text, " ".join(draft.doubts)) for sentence, draft in zip(selected, drafts, strict=True)]
    return rows + [
        (word, "", f"Uses: {count:,}. As in: {example}") for word, count, example in selector.select_words(words)
    ]


class QuestionSelector:
    def __init__(self, codec: Codec, source: str, sentences: list[str], translated: Iterable[str]) -> None:
        """`translated` are the sentences in `source` that the translation memory has."""
        self._encoder, self._sentences = codec.get_encoder(source), sentences
        self._language, self._anchorer = codec.pair.languages[source], codec.pair.anchorers[source]
        self._seen = Counter(chain.from_iterable(map(self._extract_features, translated)))

    def select_sentences(self, count: int) -> list[str]:
        """Select by feature decay (Biçici and Yuret 2011), maximising the gain per character to translate."""
        features = {sentence: self._extract_features(sentence) for sentence in self._sentences}
        weights = self._compute_weights(Counter(chain.from_iterable(map(features.__getitem__, self._sentences))))

        def compute_gain(sentence: str) -> float:
            total = sum(weights[feature] * _DECAY ** self._seen[feature] for feature in features[sentence])
            return total / (len(sentence) + _LENGTH_OFFSET)

        queue = sorted(
            (-compute_gain(sentence), sentence)
            for sentence, sentence_features in features.items()
            if len(sentence_features) > 1
        )
        selected: list[str] = []
        while queue and len(selected) < count:  # Gains only fall, so only the first in the queue needs a new one.
            _, sentence = heapq.heappop(queue)
            if queue and -compute_gain(sentence) > queue[0][0]:
                heapq.heappush(queue, (-compute_gain(sentence), sentence))
            else:
                selected.append(sentence)
                self._seen.update(features[sentence])
        return selected

    def select_words(self, count: int) -> list[tuple[str, int, str]]:
        """Return the most frequent words that no entry or selected sentence has, each with a count and an example."""
        coverage, language = Coverage.from_sentences(self._sentences, self._encoder), self._language
        return [
            (join_words([language.truecase_word(key)]), frequency, coverage.examples[key])
            for key, frequency in coverage.missing.most_common()
            if not self._seen[key] and not is_literal(language.truecase_word(key), language, self._anchorer)
        ][:count]

    def _extract_features(self, sentence: str) -> Sequence[str]:
        """Return the distinct words and bigrams, without names and numbers, which are copied."""
        language = self._language
        words = [
            language.get_key(word)
            for word in language.tokeniser.split(sentence)
            if is_word(word) and not is_literal(language.truecase_word(word), language, self._anchorer)
        ]
        return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))

    def _compute_weights(self, counts: Counter[str]) -> dict[str, float]:
        """A feature's weight grows with its other occurrences, in this text and in an equal amount of the corpus."""
        language, entries = self._language, self._anchorer.anchors.entries
        scale = sum(count for feature, count in counts.items() if " " not in feature) / max(1, language.token_count)
        return {
            feature: (count - 1 + scale * language.counts.get(feature, 0)) ** 0.5
            * (_BIGRAM_WEIGHT if " " in feature else _HEADWORD_WEIGHT if feature in entries else 1)
            for feature, count in counts.items()
        }
