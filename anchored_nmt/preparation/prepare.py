"""The preparation pipeline: read the inputs, choose anchors, train the SMT model or BPE, and store the corpora."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, filterfalse, islice
from pathlib import Path

from anchored_nmt.anchoring.building import build_anchors
from anchored_nmt.anchoring.respelling import respell_lexicon
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.form import Form
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.codec.vocabulary import MAX_TRAINING_WORDS, Vocabulary
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import format_row
from anchored_nmt.fileio.files import read_lines, write_json
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.memory.database import MEMORY_FILENAME
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.preparation import checks
from anchored_nmt.preparation.coverage import Coverage
from anchored_nmt.preparation.dictionaries import hold_out_entries
from anchored_nmt.preparation.embeddings import store_embeddings
from anchored_nmt.preparation.encoding import load_codec, store_lines, store_pairs
from anchored_nmt.preparation.inheritance import ParentRun
from anchored_nmt.preparation.inputs import Inputs, get_anchoring_lexicon, read_inputs
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.preparation.smt_training import train_smt_model
from anchored_nmt.preparation.texts import Text
from anchored_nmt.preparation.training_inputs import write_text
from anchored_nmt.storage.schema import deserialize
from anchored_nmt.text.words import JOINER, SPACE, is_word
from anchored_nmt.training.prepared_data import NEW_WORDS_FILE, SELECTION_SET, PreparedData
from anchored_nmt.training.sizes import SIZES, Machine
from anchored_nmt.training.steps import Input
from anchored_nmt.workers import WorkerPool, get_core_count, release_memory

logger = logging.getLogger(__name__)

MAX_HELD_OUT_SENTENCES = 400
_MAX_HELD_OUT_BYTES = 30_000  # Fewer sentences where they are long, since validation must be quick.
_BYTES_PER_WORKER = 250_000
_MAX_WORKERS = 16
LARGE_BYTES = 5_000_000


def prepare_data(settings: Settings, directory: Path, machine: Machine) -> None:
    """Write the new `directory`. Large corpora are prepared in a subprocess, whose exit frees all its memory."""
    if _get_corpus_bytes(settings) < LARGE_BYTES:
        _prepare_in_process(settings, directory, machine)
        return
    with WorkerPool(1) as workers:
        workers.run_in_subprocess(_prepare_in_process, settings, directory, machine)


def _prepare_in_process(settings: Settings, directory: Path, machine: Machine) -> None:
    directory.mkdir()
    codes, method = settings.langs, settings.recipe.build_method()
    parent = ParentRun.open(settings)
    load_codec.cache_clear()
    with create_workers(settings, parent.character_count if parent else 0) as workers:
        inputs = read_inputs(settings, workers, parent, aligns_pairs=method.tokeniser == "words")
        lexicon, pair = _build_language_pair(settings, inputs, workers)
        inputs.training_inputs.save(directory)
        if method.tokeniser != "words":  # Only the SMT model trains on the whole sample.
            for sample in inputs.training_inputs.samples:
                sample.sentences[:] = sample.take_evenly(20_000)
        samples, parallel, valid = inputs.training_inputs.samples, inputs.pairs, inputs.training_inputs.valid
        words = sum(
            pair.languages[code].token_count * sample.stride for code, sample in zip(codes, samples, strict=True)
        )
        size = machine.choose_size(words, method.tokeniser == "words") if settings.size == "auto" else settings.size
        network, inherited = SIZES[size].network, parent and parent.vocabulary
        if parent and inherited:
            network = deserialize(NetworkConfig, parent.model_directory.load_weights(tensors=False).network)
            size = min(SIZES, key=lambda name: abs(SIZES[name].network.width - network.width))
        held_out, excluded = zip(*(_select_held_out(sample, bool(method.stages)) for sample in samples), strict=True)
        selection_pairs = []
        if method.tokeniser == "words":
            texts = [
                list(filterfalse(sentences.__contains__, sample.sentences))
                for sample, sentences in zip(samples, excluded, strict=True)
            ]
            trained = train_smt_model(pair, lexicon, texts, parallel, valid, workers, settings.seed)
            codec = (
                Codec(pair, inherited, trained.smt_model) if inherited else trained.build_codec(pair, SIZES[size].words)
            )
            selection_pairs = trained.store_for_network(codec, directory) if method.stages else []
            del trained, texts
            release_memory()
            if parent and inherited:
                selection_pairs = parent.filter_unseen_pairs(selection_pairs)
                write_json(directory / NEW_WORDS_FILE, parent.find_new_words(codec, inputs.new_examples))
        elif inherited:
            codec = Codec(pair, inherited)
        else:
            counts = _count_words(pair, set().union(*method.collect_stored_forms().values()), samples)
            codec = Codec(pair, Vocabulary.train(counts, SIZES[size].pieces, settings.subword_model))
        if parallel:
            logger.info("%s sentence pairs.", f"{len(parallel):,}")
        parallel = list(filterfalse(set(selection_pairs).__contains__, parallel))
        lengths = (
            pair.languages[code].token_count / len(sample.sentences)
            for code, sample in zip(codes, samples, strict=True)
        )
        pointer_weight = SIZES[size].compute_pointer_weight(min(lengths), machine)
        data = PreparedData.create(
            directory,
            replace(settings.recipe, parallel_pairs=len(parallel), pointer_weight=pointer_weight),
            size,
            network,
            codec,
        )
        for sample in samples:  # They are saved, and the workers that store the corpora need the memory.
            sample.sentences.clear()
        release_memory()
        for language_index, (code, text) in enumerate(zip(codes, inputs.texts, strict=True)):
            selection_lines = [sentence_pair[language_index] for sentence_pair in selection_pairs]
            write_text(directory / f"held.{code}", held_out[language_index])
            write_text(directory / f"{SELECTION_SET}.{code}", selection_lines)
            _store_language(
                data,
                settings,
                code,
                held_out[language_index],
                text.exclude_held_out(excluded[language_index] | set(selection_lines)),
                workers,
            )
    load_codec.cache_clear()
    for step in data.method.stages[-1].steps if parallel and data.method.stages else ():
        if step.input is Input.PAIRED and not step.trains_pointer:
            store_pairs(data, step, parallel)
            _check_stored(data, step.corpus, step.route.target, [*settings.pairs, *(settings.parallel or ())])
    write_text(directory / "dictionary.tsv", list(map(format_row, lexicon.senses)))
    write_text(directory / "held-out.tsv", list(map(format_row, lexicon.answers)))
    if parent and inherited and settings.corpora:
        ignored = shutil.ignore_patterns(f"{MEMORY_FILENAME}*")
        shutil.copytree(
            parent.model_directory.directory, data.initial_model, ignore=ignored, copy_function=shutil.copyfile
        )
    if method.embeddings == "mapped" and not inherited:
        store_embeddings(data, lexicon, settings.seed)
    if data.method.stages and settings.corpora:
        logger.info("Size %s, with %s %s.", size, f"{len(codec.vocabulary):,}", method.tokeniser)


def _get_corpus_bytes(settings: Settings) -> int:
    return sum(path.stat().st_size for code in settings.langs for path in settings.list_files("mono", code))


def create_workers(settings: Settings, inherited_bytes: int = 0) -> WorkerPool:
    return WorkerPool(
        min(get_core_count(), _MAX_WORKERS, (_get_corpus_bytes(settings) + inherited_bytes) // _BYTES_PER_WORKER)
    )


def learn_pair(settings: Settings, workers: WorkerPool) -> tuple[Lexicon, LanguagePair, list[Sample]]:
    """Run preparation up to anchor selection, for commands that create no run."""
    inputs = read_inputs(settings, workers)
    return *_build_language_pair(settings, inputs, workers), inputs.training_inputs.samples


def _build_language_pair(settings: Settings, inputs: Inputs, workers: WorkerPool) -> tuple[Lexicon, LanguagePair]:
    method, languages = settings.recipe.build_method(), inputs.languages
    lexicon = reduce(respell_lexicon, languages, inputs.training_inputs.lexicon)
    if settings.hold_out:
        lexicon = hold_out_entries(lexicon, settings.hold_out, languages[0], languages[1], settings.seed)
    pair = LanguagePair(
        languages, build_anchors(get_anchoring_lexicon(lexicon, settings), languages, workers, inputs.pairs)
    )
    notes, paths = list(inputs.notes), inputs.dictionaries  # Logged after the checks, so an error is printed alone.
    for language, sample in zip(languages, inputs.training_inputs.samples, strict=True):
        if method.dictionary == "anchors":
            coverage = Coverage.from_sentences(sample.take_evenly(2_000), SentenceEncoder(pair, language.code))
            checks.check_coverage(paths, language.code, coverage.translated_fraction)
            notes.append(f"{language.code}: {coverage.format_summary()}")
        elif method.dictionary == "mapping":
            covered = sum(map(language.get_count, set(map(language.get_key, lexicon.get_headwords(language.code)))))
            checks.check_coverage(paths, language.code, covered / language.token_count)
    for path, language in zip(settings.corpora or (), languages, strict=False):
        checks.check_language(path, pair.anchorers[pair.get_other_code(language.code)], language)
    for note in notes:
        logger.info(note)
    return lexicon, pair


def _count_words(pair: LanguagePair, forms: set[Form], samples: Sequence[Sample]) -> Counter[str]:
    """Count the network's input words after anchoring, for BPE training."""
    counts: Counter[str] = Counter()
    for form in forms:
        language, anchorer = pair.languages[form.language], pair.anchorers[form.language]
        for key, count in islice(language.counts.items(), MAX_TRAINING_WORDS):  # In order of frequency.
            word = language.truecase_word(key)
            for input_word in (form.anchored and anchorer.translate(word)) or [word]:
                if is_word(input_word) and not pair.is_protected(form.language, form.anchored, input_word):
                    counts[input_word] += count
        # Punctuation is counted by key alone, so only running text shows which side of it has a space.
        for sentence in samples[pair.codes.index(form.language)].take_evenly(5_000):
            punctuation = filterfalse(is_word, language.tokeniser.split(sentence))
            counts.update(word for word in punctuation if not pair.is_protected(form.language, form.anchored, word))
    del counts[JOINER], counts[SPACE]
    return counts


def _select_held_out(sample: Sample, validates: bool) -> tuple[list[str], set[str]]:
    """Return the validation sentences, and those to exclude from training: none if the corpus is tiny."""
    mean_length = sum(len(sentence.encode()) for sentence in sample.sentences) / len(sample.sentences)
    held_out = sample.take_evenly(
        max(10, min(MAX_HELD_OUT_SENTENCES, len(sample.sentences) // 20, int(_MAX_HELD_OUT_BYTES / mean_length)))
    )
    return held_out, set(held_out) if validates and len(set(sample.sentences)) >= 10 * len(held_out) else set()


def _store_language(
    data: PreparedData, settings: Settings, code: str, held_out: list[str], text: Text, workers: WorkerPool
) -> None:
    forms = {
        corpus: sorted((form for form in required if form.language == code), key=str)
        for corpus, required in data.method.collect_stored_forms().items()
        if corpus in ("mono", "pretrain")
    }
    if not forms:
        return
    store_lines(data, "held", sorted(set(chain(*forms.values())), key=str), held_out, workers)
    for corpus, corpus_forms in forms.items():
        paths = settings.list_files(corpus, code)
        lines = (line for path in paths for line in read_lines(path, settings.encoding))
        store_lines(data, corpus, corpus_forms, chain(lines, text.inherited), workers, text.excluded)
        _check_stored(data, corpus, corpus_forms[0], paths)
    logger.info("%s: %s sentences.", code, f"{len(data.open_corpus('mono', forms['mono'][0])):,}")


def _check_stored(data: PreparedData, corpus: str, form: Form, paths: Sequence[object]) -> None:
    if not len(data.open_corpus(corpus, form)):
        raise AnchoredError(
            f"{', '.join(map(str, paths))}: no sentence is short enough to train on; put one on each line"
        )
