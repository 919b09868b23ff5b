"""The phrase-based decoder for one direction: build and score translation options, then run the stack search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.language_model import NGramModel
from anchored_nmt.smt.oov import OovCandidate, OovTranslator
from anchored_nmt.smt.options import Derivations, TranslationOptions, compute_span_ids
from anchored_nmt.smt.phrase_table import PhraseTable, hash_spans
from anchored_nmt.smt.pointer.kernels import PointerInputs
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH, WALL, LanguageModels, Lattice, SearchConfig, search_in_threads
from anchored_nmt.smt.weights import FEATURES, OPTION_FEATURE_COUNT, FeatureWeights
from anchored_nmt.smt.words import NAME, NULL_WORD, NUMBER, RESERVED, UNKNOWN, ExtendedWordTable
from anchored_nmt.text.words import is_word


@dataclass(frozen=True)
class PhraseBasedDecoder:
    words: WordTable
    table: PhraseTable
    language_models: dict[str, NGramModel]  # By the name of each one's weight.
    unigram_log_probs: np.ndarray  # [words]: log P(word) in the target corpus, or the unknown word's.
    weights: FeatureWeights
    config: SmtConfig

    def build_options(
        self, source: RaggedArray, new_words: list[str] | None = None, oov_translator: OovTranslator | None = None
    ) -> TranslationOptions:
        """With no `oov_translator`, a word with no translation is copied."""
        extended_vocabulary, (from_table, arcs, fillers) = (
            ExtendedWordTable(self.words, new_words or []),
            self._look_up_arcs(source),
        )
        distinct, inverse_indices = np.unique(source.tokens, return_inverse=True)
        distinct_words = extended_vocabulary.decode_ids(distinct.tolist())
        is_rare = np.array([bool(oov_translator and oov_translator.is_rare(word)) for word in distinct_words], bool)
        needs_candidates = is_rare | ~self.is_translated[np.minimum(distinct, len(self.words))]
        candidates = _generate_oov_candidates(list(compress(distinct_words, needs_candidates)), oov_translator)
        counts = np.zeros(len(distinct), np.int64)
        counts[needs_candidates] = list(map(len, candidates))
        all_candidates = list(chain.from_iterable(candidates))
        oov_targets = RaggedArray.from_lists(
            [extended_vocabulary.encode_words(candidate.words) for candidate in all_candidates]
        )
        options, option_ids = TranslationOptions(
            source=source,
            arcs=arcs,
            fillers=fillers,
            barriers=self.compute_barriers(source.tokens, new_words or ()),
            targets=self.table.targets[from_table],
            entries=np.arange(len(from_table)),
            table_indices=from_table,
            extra_features=np.zeros((0, OPTION_FEATURE_COUNT), np.float32),
            new_words=extended_vocabulary.added.words,
            lm_scales=oov_translator.compute_lm_scales(source, is_rare[inverse_indices])
            if oov_translator
            else np.ones(len(source)),
        ).add_options(oov_targets, self._compute_oov_features(all_candidates, distinct.repeat(counts)))
        by_token = RaggedArray(option_ids, counts)[inverse_indices]
        return options.add_arcs(compute_span_ids(by_token.row_of_token), by_token.tokens)

    def _look_up_arcs(self, source: RaggedArray) -> tuple[np.ndarray, RaggedArray, np.ndarray]:
        """Return the phrase table indices in use, and as indices into those, each span's options and the fillers."""
        first_indices, counts = self.table.find_options(
            np.r_[hash_spans(source.tokens).T.ravel(), np.uint64(NULL_WORD)]
        )
        remaining_lengths = source.lengths[source.row_of_token] - source.positions
        counts[:-1][(np.arange(MAX_PHRASE_LENGTH) >= remaining_lengths[:, None]).ravel()] = 0
        options, indices = np.unique(expand_spans(first_indices, counts), return_inverse=True)
        arcs, fillers = np.split(indices, [counts[:-1].sum()])
        return options, RaggedArray(arcs, counts[:-1]), fillers

    def _compute_oov_features(self, candidates: list[OovCandidate], sources: np.ndarray) -> np.ndarray:
        rows = [
            [candidate.features.get(name, 0) for name in FEATURES[:OPTION_FEATURE_COUNT]] for candidate in candidates
        ]
        features = np.array(rows, np.float32).reshape(-1, OPTION_FEATURE_COUNT)
        # Candidates divide only the probability that the word is not dropped, which for an article may be zero.
        features[:, FEATURES.index("direct")] += np.log(
            (1 - self.drop_probabilities[self.replace_unknown_ids(sources)]).clip(1e-4)
        )
        return features

    def compute_target_features(self, options: TranslationOptions) -> np.ndarray:
        """[options, target-side features]"""
        targets = options.targets
        rarity = np.bincount(
            targets.row_of_token, -self.unigram_log_probs[self.replace_unknown_ids(targets.tokens)] / 5, len(targets)
        )
        return np.stack([targets.lengths, self.count_characters(options), rarity], 1)

    def count_characters(self, options: TranslationOptions) -> np.ndarray:
        """[options]: the number of target characters, divided by five."""
        words, vocabulary_ids = options.targets.tokens, self.replace_unknown_ids(options.targets.tokens)
        character_counts = self._word_lengths[vocabulary_ids]
        character_counts[vocabulary_ids != words] = [
            len(options.new_words[word]) for word in words[vocabulary_ids != words] - len(self.words)
        ]
        return np.bincount(options.targets.row_of_token, character_counts / 5, len(options.targets))

    def replace_unknown_ids(self, words: np.ndarray) -> np.ndarray:
        return np.where(words < len(self.words), words, UNKNOWN).astype(np.int64)

    def compute_barriers(self, words: np.ndarray, new_words: Sequence[str] = ()) -> np.ndarray:
        """Return WALL for each punctuation token, and 0 for any other."""
        distinct, inverse_indices = np.unique(words, return_inverse=True)
        distinct_words = ExtendedWordTable(self.words, new_words).decode_ids(distinct.tolist())
        return np.array(list(map(_get_barrier, distinct.tolist(), distinct_words)), np.int8)[inverse_indices]

    def find_best_derivations(self, options: TranslationOptions) -> Derivations:
        return self.search_derivations(options, self.score_options(options), self.weights, self.config.beam_size)

    def sample_derivations(self, options: TranslationOptions, random: np.random.Generator) -> Derivations:
        """Sample a likely derivation for each sentence, with a small beam."""
        config = self.config
        return self.search_derivations(
            options, self.score_options(options), self.weights, config.sampling_beam_size, (config.temperature, random)
        )

    def score_options(self, options: TranslationOptions) -> np.ndarray:
        """[options], without the language models."""
        weights, target_features = self.weights.vector, self.compute_target_features(options)
        entry_scores = np.r_[
            self.table.scores[options.table_indices], options.extra_features @ weights[:OPTION_FEATURE_COUNT]
        ]
        return (
            entry_scores[options.entries] + target_features @ weights[OPTION_FEATURE_COUNT:][: target_features.shape[1]]
        )

    def search_derivations(
        self,
        options: TranslationOptions,
        scores: np.ndarray,
        weights: FeatureWeights,
        beam_size: int,
        noise: tuple[float, np.random.Generator] | None = None,
        pointer_inputs: PointerInputs | None = None,
    ) -> Derivations:
        """Return the best derivations under `scores`. `noise` has the scale and generator of per-arc Gumbel noise."""
        lattice = self.build_lattice(options, scores)
        for score_array in (lattice.scores, lattice.filler_scores) if noise else ():
            score_array -= noise[0] * np.log(noise[1].standard_exponential(score_array.shape, np.float32) + 1e-20)  # type: ignore[index]
        models, search_config = self.configure_search(weights, beam_size, pointer_inputs)
        lattice = lattice._replace(scores=_subtract_future_scores(lattice.scores, options.arcs))
        steps = search_in_threads(lattice, models, search_config, pointer_inputs or PointerInputs.create_empty())
        return Derivations.from_search(options, scores, *steps)

    def configure_search(
        self, weights: FeatureWeights, beam_size: int, pointer_inputs: PointerInputs | None
    ) -> tuple[LanguageModels, SearchConfig]:
        config = self.config
        model_weights = np.array([weights.by_feature[name] for name in self.language_models], float)
        slots, classes = zip(*((model.slots, model.classes) for model in self.language_models.values()), strict=True)
        search_config = SearchConfig(
            beam_size,
            len(pointer_inputs.skips) - 1 if pointer_inputs else config.distortion_limit,
            config.lm_score_margin * model_weights.clip(0).sum(),
            float(config.pointer_threshold * np.log2(2 * beam_size) if pointer_inputs else np.inf),
            float(weights.jump),
            float(weights.distance),
        )
        return LanguageModels(slots, classes, model_weights), search_config

    def build_lattice(self, options: TranslationOptions, scores: np.ndarray) -> Lattice:
        source, arcs, targets = options.source, options.arcs, options.targets
        filler_scores = np.tile(scores[options.fillers].astype(np.float32), (len(source.tokens), 1))
        if options.filler_mask is not None:
            filler_scores[options.filler_mask] = -np.inf
        return Lattice(
            np.r_[source.starts, len(source.tokens)],
            options.barriers,
            options.lm_scales[source.row_of_token],
            np.r_[arcs.starts, len(arcs.tokens)],
            arcs.tokens,
            scores[arcs.tokens].astype(float),
            options.fillers,
            filler_scores,
            np.r_[targets.starts, len(targets.tokens)],
            self.replace_unknown_ids(targets.tokens),
        )

    @cached_property
    def drop_probabilities(self) -> np.ndarray:
        """[words]: the probability that each translates to nothing."""
        table, size = self.table, len(self.words)
        drops = (table.lengths == 0) & (table.sources < size)
        return np.bincount(table.sources[drops].astype(np.int64), table.probabilities[drops], size).astype(float)

    @cached_property
    def is_translated(self) -> np.ndarray:
        """[words + 1]: whether each has a non-empty option. The last entry is for OOV words."""
        return np.r_[np.diff(self.table.build_word_option_matrix(len(self.words)).indptr) > 0, False]

    @cached_property
    def _word_lengths(self) -> np.ndarray:
        return np.r_[[5] * len(RESERVED), list(map(len, self.words.words[len(RESERVED) :]))]


def _get_barrier(word_id: int, word: str) -> int:
    return 0 if word_id in (NAME, NUMBER, UNKNOWN) or is_word(word.partition(" ")[0]) else WALL


def _generate_oov_candidates(words: list[str], oov_translator: OovTranslator | None) -> list[list[OovCandidate]]:
    return (
        oov_translator.generate_candidates(words)
        if oov_translator
        else [[OovCandidate((word,), {"copied": 1})] for word in words]
    )


def _subtract_future_scores(scores: np.ndarray, arcs: RaggedArray) -> np.ndarray:
    """Subtract each span's best word-by-word score, so that hypotheses with different coverage are comparable."""
    best = np.full(len(arcs), -np.inf)
    best[arcs.lengths > 0] = np.maximum.reduceat(scores, arcs.starts[arcs.lengths > 0]) if len(scores) else 0
    totals = np.r_[0, np.cumsum(best[::MAX_PHRASE_LENGTH])]
    starts, lengths = np.divmod(np.arange(len(arcs)), MAX_PHRASE_LENGTH)
    return scores - (totals[np.minimum(starts + lengths + 1, len(totals) - 1)] - totals[starts]).repeat(arcs.lengths)
