"""Training the SMT model, and reading both corpora as words and stems for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scipy import sparse

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.anchoring.sense_selection import SenseSelector
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.codec.word_vocabulary import WordVocabulary
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon, Pair, flip_pairs
from anchored_nmt.preparation.composition import build_embedding_parts
from anchored_nmt.preparation.sentence_pairs import append_paired_sentences
from anchored_nmt.preparation.smt_tuning import apply_weights, select_held_out_pairs, tune_decoders
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.estimation import SmtEstimator
from anchored_nmt.storage.codec_files import write_codec
from anchored_nmt.text.language import Language
from anchored_nmt.text.sentences import group_into_blocks
from anchored_nmt.text.words import is_word
from anchored_nmt.training.prepared_data import PARTS_FILE, SELECTION_SENTENCES, SELECTION_SET
from anchored_nmt.workers import WorkerPool, release_memory


def train_smt_model(
    pair: LanguagePair,
    lexicon: Lexicon,
    texts: Sequence[list[str]],
    pairs: list[Pair],
    valid: list[Pair],
    workers: WorkerPool,
    seed: int,
) -> "SmtTrainingResult":
    """The weights are tuned on some of the `pairs`, or if those are too few, on `valid`."""
    config = SmtConfig()
    pairs = pairs[:: 1 + len(pairs) // config.max_pairs]
    held_out = select_held_out_pairs(len(pairs), config)
    paired_texts = [
        append_paired_sentences(text, [sentence_pair[language_index] for sentence_pair in pairs])
        for language_index, text in enumerate(texts)
    ]
    learner = SmtEstimator(
        *read_corpora(pair, lexicon, paired_texts, workers, config), len(pairs), held_out, config, seed
    )
    held_out_pairs, selection_model = [pairs[index] for index in held_out], None
    smt_model, features = learner.build_model(with_held_out=False)
    if len(tuning_pairs := held_out_pairs or valid[: config.max_held_out_pairs]) >= config.min_held_out_pairs:
        weights = tune_decoders(Codec(pair, WordVocabulary([[], []]), smt_model), features, tuning_pairs, seed)
        smt_model = apply_weights(smt_model, features, weights)
        if held_out_pairs:
            selection_model, smt_model = smt_model, apply_weights(*learner.build_model(with_held_out=True), weights)
    return SmtTrainingResult(learner, smt_model, selection_model, held_out_pairs)


@dataclass(frozen=True)
class SmtTrainingResult:
    learner: SmtEstimator
    smt_model: SmtModel
    selection_model: SmtModel | None  # Trained without `held_out_pairs`.
    held_out_pairs: list[Pair]

    def build_codec(self, pair: LanguagePair, max_words: int) -> Codec:
        """The vocabulary has the `max_words` most frequent words of each language."""
        return Codec(
            pair,
            WordVocabulary(
                [self.learner.list_learnable_words(language_index)[:max_words] for language_index in (0, 1)]
            ),
            self.smt_model,
        )

    def store_for_network(self, codec: Codec, directory: Path) -> list[Pair]:
        """Store the embedding parts and the selection codec. Return the pairs to hold out for engine selection."""
        assert isinstance(codec.vocabulary, WordVocabulary)
        sparse.save_npz(
            directory / PARTS_FILE,
            build_embedding_parts(self.learner.corpora, codec.vocabulary, self.learner.link_usage),
        )
        if self.selection_model:
            (directory / SELECTION_SET).mkdir()
            write_codec(Codec(codec.pair, codec.vocabulary, self.selection_model), directory / SELECTION_SET)
        return self.held_out_pairs[:: 1 + len(self.held_out_pairs) // (SELECTION_SENTENCES + 1)]


def read_corpora(
    pair: LanguagePair, lexicon: Lexicon, texts: Sequence[list[str]], workers: WorkerPool, config: SmtConfig
) -> tuple[tuple[LanguageCorpus, LanguageCorpus], list[Pair]]:
    """Return each language's corpus, and the dictionary entries and punctuation that link them."""
    source, target = languages = list(pair.languages.values())
    anchors = [anchorer.anchors for anchorer in pair.anchorers.values()]
    punctuation = [(key, key) for key in source.counts if key in target.counts and not is_word(key)]
    punctuation += [
        *SenseSelector(source, target).map_punctuation().items(),
        *flip_pairs(SenseSelector(target, source).map_punctuation().items()),
    ]
    pairs = lexicon.senses + punctuation
    jobs = [
        (languages, anchors, language_index, text, [entry[language_index] for entry in pairs], config)
        for language_index, text in enumerate(texts)
    ]
    first, second = workers.map(_read_corpus, jobs)
    workers.stop_processes()
    lefts, rights = _find_held_out_entries(first), _find_held_out_entries(second)
    training_entries = [(left, right) for left, right in pairs if left not in lefts and right not in rights]
    return (first, second), training_entries


def _find_held_out_entries(corpus: LanguageCorpus) -> set[str]:
    held_out = set(corpus.held_out_stems)
    return {entry for entry, stems in corpus.entry_stems.items() if not held_out.isdisjoint(stems)}


def _read_corpus(
    languages: list[Language],
    anchors: list[Anchors],
    language_index: int,
    text: list[str],
    entries: list[str],
    config: SmtConfig,
) -> LanguageCorpus:
    pair, language = LanguagePair(languages, anchors), languages[language_index]
    encoder = SentenceEncoder(pair, language.code)
    literal = partial(is_literal, language=language, anchorer=encoder.anchorer)
    rows = RaggedArray.concatenate(
        [encoder.split_unspaced.apply(encoder.tokenise_truecased(block)) for block in group_into_blocks(text)]
    )
    release_memory()
    return LanguageCorpus.learn(encoder.anchorer, encoder.table, rows, entries, literal, config)
