"""Estimating an SMT model for both directions from two corpora, a dictionary and any sentence pairs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.language_model import NGramModel
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.training.contexts import (
    compute_neighbour_entropy,
    compute_order_agreement,
    has_numbers_before_nouns,
)
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.function_words import find_function_words
from anchored_nmt.smt.training.lexical_model import LexicalModel
from anchored_nmt.smt.training.lexicon_induction import induce_lexicon
from anchored_nmt.smt.training.names import find_copied_names, find_translated_names
from anchored_nmt.smt.training.phrase_extraction import AlignedPairs, align_pairs, split_subwords
from anchored_nmt.smt.training.phrase_scoring import PhrasePair, estimate_table
from anchored_nmt.smt.training.stem_links import Links, compute_stem_rates
from anchored_nmt.smt.training.word_classes import cluster_words
from anchored_nmt.smt.training.word_forms import estimate_word_links
from anchored_nmt.smt.weights import BITEXT_WEIGHTS, FeatureWeights
from anchored_nmt.smt.words import (
    COPY_CLASSES,
    RESERVED,
    SENTENCE_BOUNDARY,
    SYMBOL,
    UNKNOWN,
    build_word_table,
    classify_literal,
)
from anchored_nmt.workers import get_thread_count


def map_languages[Result](function: Callable[[int], Result]) -> list[Result]:
    with ThreadPoolExecutor(min(2, get_thread_count())) as pool:
        return list(pool.map(function, (0, 1)))


class SmtEstimator:
    """The last `pair_count` rows of the two `corpora` are parallel. `held_out_pairs` indexes those kept for tuning."""

    def __init__(
        self,
        corpora: tuple[LanguageCorpus, LanguageCorpus],
        entries: list[Pair],
        pair_count: int,
        held_out_pairs: np.ndarray,
        config: SmtConfig,
        seed: int,
    ) -> None:
        self._entries, self._config, self._held_out_pairs = entries, config, held_out_pairs
        paired_rows = [corpus.rows[np.arange(len(corpus.rows) - pair_count, len(corpus.rows))] for corpus in corpora]
        first, second = (
            replace(corpus, is_literal=corpus.is_literal & ~mask)
            for corpus, mask in zip(corpora, find_translated_names(corpora, paired_rows, config), strict=True)
        )
        self.corpora = corpora = first, second
        dictionary_links = Links.from_dictionary(corpora, entries, config)
        self._rates = compute_stem_rates(corpora, dictionary_links, config)
        completion = induce_lexicon(corpora, dictionary_links, self._rates, config)
        self._links, self._induced_links, self._dictionary_links = (
            completion.links,
            completion.induced_links,
            dictionary_links,
        )
        self._in_vocabulary = list(map(self._select_vocabulary, (0, 1), paired_rows))
        self._stems = [
            {corpus.words[word]: corpus.stems[corpus.stem_ids[word]] for word in np.flatnonzero(mask)}
            for corpus, mask in zip(corpora, self._in_vocabulary, strict=True)
        ]
        self.words = build_word_table(self._stems)
        self._word_ids = list(map(self._map_word_ids, corpora, self._in_vocabulary))
        self._aligned = self._align_pairs(paired_rows, dictionary_links, seed)
        self._target_models = map_languages(
            lambda language_index: self._train_language_models(
                language_index, len(corpora[language_index].rows) - pair_count + held_out_pairs
            )
        )
        self._names = find_copied_names(corpora, config)
        self.link_usage = self._links  # `build_model` sets each stem link's expected count.

    def build_model(self, with_held_out: bool) -> tuple[SmtModel, list[np.ndarray]]:
        """Return the model, with default feature weights, and the feature values of each decoder's phrase table."""
        corpora, config = self.corpora, self._config
        weights = BITEXT_WEIGHTS if len(self._aligned.rows[0]) else FeatureWeights()
        aligned = self._aligned if with_held_out else self._aligned.exclude_pairs(self._held_out_pairs)
        self.link_usage = link_usage = self._merge_aligned_links(aligned).balance_weights(self._rates, config)
        links = estimate_word_links(corpora, link_usage, self._in_vocabulary, self._entries, config)
        null_probabilities = list(map(self._estimate_null_alignment, corpora, link_usage.compute_coverage(self._rates)))
        alignments, held_out_masks = (aligned, aligned.swap_languages()), list(map(self._get_held_out_mask, (0, 1)))

        def estimate_lexical_model(source: int) -> LexicalModel:
            target, size = 1 - source, len(self.words)
            link_weights = (
                links.weights
                * np.where(corpora[target].is_stem_guessed, config.guessed_form_weight, 1)[links.ends[target]]
            )
            link_weights *= np.where(self._find_overriding_links(links, source), config.override_weight, 1)
            uses = Links(
                np.array([self._word_ids[index][links.ends[index]] for index in (source, target)]), link_weights
            ).to_matrix((size, size))
            insertion_probabilities = self._sum_by_word(
                target, null_probabilities[target] * corpora[target].counts / corpora[target].counts.sum()
            )
            return LexicalModel.estimate(
                uses,
                self._sum_by_word(source, null_probabilities[source]),
                insertion_probabilities,
                alignments[source],
                held_out_masks[source],
                self.words.words,
                config,
            )

        def build_decoder(source: int) -> tuple[PhraseBasedDecoder, np.ndarray]:
            step = -1 if source else 1
            dictionary_phrases = self._filter_rare_senses([(b, a) for a, b in phrases] if source else phrases, source)
            table, features = estimate_table(
                lexical_models[::step], alignments[source], held_out_masks[source], dictionary_phrases, weights, config
            )
            models, unigram_log_probs = self._target_models[1 - source]
            if len(text := aligned.rows[1 - source][np.arange(round(len(aligned.pair_of_row) * aligned.weight))]):
                models = models | {"pairs_model": self._train_bitext_model(text, models["class_model"].classes)}
            return PhraseBasedDecoder(self.words, table, models, unigram_log_probs, weights, config), features

        lexical_models, phrases = map_languages(estimate_lexical_model), self._list_dictionary_phrases()
        decoders, features = zip(*map_languages(build_decoder), strict=True)
        agreement = compute_order_agreement(corpora, link_usage, self._rates, config)
        function_word_lists = [
            find_function_words(*arguments, config)
            for arguments in zip(corpora, self._in_vocabulary, link_usage.compute_coverage(self._rates), strict=True)
        ]
        statistics = (
            function_word_lists,
            list(map(self._list_aligned_words, alignments)),
            all(map(has_numbers_before_nouns, corpora)),
        )
        return SmtModel(self._stems, self._names, agreement, decoders, *statistics), list(features)

    def _list_aligned_words(self, aligned: AlignedPairs) -> list[str]:
        link_counts = np.bincount(aligned.rows[0].tokens[np.unique(aligned.links[0])]) * aligned.weight
        return [self.words.words[word] for word in np.flatnonzero(link_counts > 1) if word >= len(RESERVED)]

    def list_learnable_words(self, language_index: int) -> list[str]:
        """Return the candidates for a network's vocabulary, by descending frequency."""
        corpus, config = self.corpora[language_index], self._config
        # If a word's translation is not in the other corpus, a placeholder and lookup do better, unless it is frequent.
        in_dictionary = np.isin(corpus.stem_ids, [stem for stems in corpus.entry_stems.values() for stem in stems])
        min_counts = np.maximum(
            config.min_unlinked_count, in_dictionary * corpus.counts.sum() * config.min_function_word_frequency / 10
        )
        linked = (
            self.link_usage.compute_coverage(self._rates)[language_index][corpus.stem_ids] > config.min_linked_fraction
        )
        return [
            corpus.words[word]
            for word in np.flatnonzero(self._in_vocabulary[language_index] & (linked | (corpus.counts >= min_counts)))
        ]

    def _find_overriding_links(self, links: Links, source: int) -> np.ndarray:
        """Return a mask of the word `links` that were induced although the source stem has a dictionary entry.

        They are kept because the target word may have no other link.
        """
        stems = np.array([corpus.stem_ids[words] for corpus, words in zip(self.corpora, links.ends, strict=True)])
        guessed = np.isin(stems[0] << 32 | stems[1], self._induced_links.ends[0] << 32 | self._induced_links.ends[1])
        return guessed & np.isin(
            stems[source], self._dictionary_links.ends[source, self._dictionary_links.weights == 1]
        )

    def _list_dictionary_phrases(self) -> list[PhrasePair]:
        """Return the dictionary entries whose words are all in the vocabulary."""
        columns = [
            [tuple(word_ids[corpus.entry_spellings.get(entry[language_index], [])].tolist()) for entry in self._entries]
            for language_index, (corpus, word_ids) in enumerate(zip(self.corpora, self._word_ids, strict=True))
        ]
        entries = dict.fromkeys(zip(*columns, strict=True))
        return [(a, b) for a, b in entries if a and b and min(a + b) >= len(RESERVED)]

    def _filter_rare_senses(self, phrases: list[PhrasePair], source: int) -> list[PhrasePair]:
        """Drop senses of a frequent word that are far too rare in the target corpus to account for its frequency."""
        source_probabilities, target_probabilities = (
            np.exp(self._target_models[language_index][1]).tolist() for language_index in (source, 1 - source)
        )
        min_common_probability, max_frequency_ratio = (
            self._config.min_function_word_frequency / 10,
            self._config.max_rarity_ratio,
        )
        return [
            (words, sense)
            for words, sense in phrases
            if len(words) > 1
            or source_probabilities[words[0]]
            < max(min_common_probability, max_frequency_ratio * min(target_probabilities[word] for word in sense))
        ]

    def _select_vocabulary(self, language_index: int, paired_rows: RaggedArray) -> np.ndarray:
        """Return a mask of in-vocabulary words. The others train the language models' unknown-word probabilities."""
        corpus = self.corpora[language_index]
        mask = (corpus.counts > 1) | np.isin(corpus.stem_ids, self._links.ends[language_index])
        mask[paired_rows.tokens] = True
        return mask & ~corpus.is_literal & [word not in RESERVED for word in corpus.words]

    def _map_word_ids(self, corpus: LanguageCorpus, in_vocabulary: np.ndarray) -> np.ndarray:
        """[corpus words]: each word's id in the SMT model, or the reserved id of its kind."""
        mask = zip(corpus.words, in_vocabulary.tolist(), corpus.is_literal.tolist(), strict=True)
        return np.array(
            [
                self.words[word]
                if is_in_vocabulary or word in RESERVED
                else classify_literal(word)
                if literal
                else UNKNOWN
                for word, is_in_vocabulary, literal in mask
            ]
        )

    def _sum_by_word(self, language_index: int, values: np.ndarray) -> np.ndarray:
        return np.bincount(
            self._word_ids[language_index], values * self._in_vocabulary[language_index], len(self.words)
        )

    def _get_held_out_mask(self, language_index: int) -> np.ndarray:
        """[words]: True where no translation may be learned from the sentence pairs."""
        corpus = self.corpora[language_index]
        return self._sum_by_word(language_index, np.isin(corpus.stem_ids, corpus.held_out_stems)) > 0

    def _encode_rows(self, language_index: int, rows: RaggedArray) -> RaggedArray:
        """Convert `rows` to the decoder's word ids. A run of literal words becomes one token, of the first's kind."""
        rows = RaggedArray(self._word_ids[language_index][rows.tokens], rows.lengths)
        literal = (rows.tokens >= COPY_CLASSES.start) & (rows.tokens <= SYMBOL)
        return rows.filter_tokens(~(literal & np.roll(literal, 1) & (rows.positions > 0)))

    def _align_pairs(self, paired_rows: list[RaggedArray], dictionary_links: Links, seed: int) -> AlignedPairs:
        """Align by stems, and again by subwords, which expose morphemes that the analyser missed."""
        rows = self._encode_rows(0, paired_rows[0]), self._encode_rows(1, paired_rows[1])
        if not len(rows[0]):
            return AlignedPairs(rows, np.zeros((2, 0), np.int64), np.zeros(0, np.int64), 1)
        counts, words = [np.bincount(text.tokens, minlength=len(self.words)) for text in rows], self.words.words
        by_stem = [
            RaggedArray(
                np.array(WordTable().encode_words(stems.get(word, word) for word in words)),
                np.ones(len(words), np.int64),
            )
            for stems in self._stems
        ]
        by_subword = [split_subwords(words, word_counts, self._config) for word_counts in counts]
        entries = []
        for corpus, word_ids, ends, word_counts in zip(
            self.corpora, self._word_ids, dictionary_links.ends[:, dictionary_links.weights == 1], counts, strict=True
        ):
            form = np.zeros(len(corpus.stems), np.int64)  # Each stem's most frequent word in the pairs.
            order = np.argsort(word_counts[word_ids] * (word_ids >= len(RESERVED)), kind="stable")
            form[corpus.stem_ids[order]] = np.where(word_counts[word_ids] > 0, word_ids, 0)[order]
            entries.append(form[ends])
        entry_word_ids = np.array(entries)
        return align_pairs(
            rows, [by_stem, by_subword], entry_word_ids[:, (entry_word_ids >= len(RESERVED)).all(0)], seed
        )

    def _merge_aligned_links(self, aligned: AlignedPairs) -> Links:
        """Return the dictionary's links, merged with a link for each frequently aligned pair of stems."""
        ends, stem_counts = [], []
        for language_index, (corpus, rows, positions) in enumerate(
            zip(self.corpora, aligned.rows, aligned.links, strict=True)
        ):
            stem_ids = (
                self._sum_by_word(language_index, corpus.stem_ids + 1) * ~self._get_held_out_mask(language_index)
            ).astype(np.int64)  # 0 for none.
            ends.append(stem_ids[rows.tokens[positions]])
            stem_counts.append(np.bincount(stem_ids[rows.tokens]) * aligned.weight)
        counts = sparse.coo_array(
            (np.full(len(ends[0]), aligned.weight), ends), shape=[len(corpus.stems) + 1 for corpus in self.corpora]
        )
        counts.sum_duplicates()
        similarities = counts.data / np.sqrt((stem_counts[0][counts.row] + 1) * (stem_counts[1][counts.col] + 1))
        mask = (similarities > self._config.min_aligned_fraction) & (counts.row > 0) & (counts.col > 0)
        return self._links.merge_links(Links(np.array(counts.coords, np.int64)[:, mask] - 1, similarities[mask]))

    def _estimate_null_alignment(self, corpus: LanguageCorpus, explained: np.ndarray) -> np.ndarray:
        """Return each word's probability of having no translation, like an article into a language without them.

        A noun may also be far more frequent in one corpus than in the other, but its neighbour entropy is lower.
        """
        relative_frequency = corpus.stem_counts / corpus.stem_counts.sum() / self._config.min_function_word_frequency
        entropy = compute_neighbour_entropy(
            corpus,
            int((corpus.stem_counts > corpus.stem_counts.sum() * self._config.min_function_word_frequency / 10).sum()),
            self._config,
        )
        function_word_score = np.minimum(1, relative_frequency) ** 2 * np.interp(
            entropy, self._config.null_entropy_range, (0, 1)
        )
        return (function_word_score * np.interp(explained, (0, 0.95), (1, 0)))[corpus.stem_ids]

    def _train_language_models(
        self, language_index: int, excluded_rows: Sequence[int] | np.ndarray
    ) -> tuple[dict[str, NGramModel], np.ndarray]:
        """Return the word and class n-gram models, and the unigram log probabilities."""
        rows, config = self.corpora[language_index].rows, self._config
        text = self._encode_rows(language_index, rows[np.delete(np.arange(len(rows)), excluded_rows)])
        counts = np.bincount(text.tokens, minlength=len(self.words))
        lm_ids = np.where((counts > 0) | (np.arange(len(counts)) == SENTENCE_BOUNDARY), np.arange(len(counts)), UNKNOWN)
        models = {
            "word_model": NGramModel.train(text, lm_ids, config.order, config.max_singletons),
            "class_model": NGramModel.train(
                text, cluster_words(text, self.words.words, config)[lm_ids], config.class_order, config.max_singletons
            ),
        }
        return models, np.log(np.maximum(counts, 1) / counts.sum(), dtype=np.float32)

    def _train_bitext_model(self, text: RaggedArray, classes: np.ndarray) -> NGramModel:
        """Train an n-gram model on the sentence pairs, which are likely to be closest to the user's domain."""
        repeated = np.bincount(text.tokens, minlength=len(classes)) > 1
        lm_ids = np.where(repeated, np.arange(len(classes)), len(classes) + classes)
        return NGramModel.train(text, lm_ids, self._config.order, self._config.max_singletons)
