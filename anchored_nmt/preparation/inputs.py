"""Reading and validating the user's files, and merging them with any parent run's training inputs."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from anchored_nmt.alignment.eflomal import require_aligner
from anchored_nmt.anchoring.corrections import orient_corrections
from anchored_nmt.langid.corpora import extract_dictionary_tokens
from anchored_nmt.lexicon.lexicon import Lexicon, Pair
from anchored_nmt.memory.database import MemoryEntry, drop_superseded, merge_entries
from anchored_nmt.pairs.files import PairFile
from anchored_nmt.preparation import checks
from anchored_nmt.preparation.dictionaries import read_lexicon
from anchored_nmt.preparation.dictionary_languages import check_languages
from anchored_nmt.preparation.inheritance import NewExamples, ParentRun
from anchored_nmt.preparation.sample import LANGID_SENTENCES, read_aligned_file
from anchored_nmt.preparation.sentence_pairs import BitextValidator, append_paired_sentences, read_pair_files
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.preparation.texts import Text, normalize_sentence, read_text
from anchored_nmt.preparation.training_inputs import TrainingInputs, merge_lexicons
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word
from anchored_nmt.workers import WorkerPool


@dataclass(frozen=True)
class Inputs:
    training_inputs: TrainingInputs
    texts: list[Text]
    languages: list[Language]
    pairs: list[Pair]  # For training.
    new_examples: NewExamples
    dictionaries: list[Path]
    notes: list[str]


def read_inputs(
    settings: Settings, workers: WorkerPool, parent: ParentRun | None = None, *, aligns_pairs: bool = False
) -> Inputs:
    """With `aligns_pairs`, a missing word aligner is reported before the corpora are read, if there are any pairs."""
    codes, inherited = settings.langs, parent and parent.training_inputs
    parent_entries = (
        inherited.memory_entries if inherited else parent.model_directory.memory.read_entries() if parent else []
    )
    valid_file = settings.valid and read_aligned_file(settings.valid, settings.encoding)
    pair_files = read_pair_files(settings)
    entries, files = read_lexicon(
        codes,
        settings.dictionary,
        settings.reverse_dictionary,
        settings.corrections,
        settings.encoding,
        settings.fields,
    )
    lexicon = merge_lexicons(inherited.lexicon, entries) if inherited else entries
    if aligns_pairs and (pair_files or parent_entries):
        require_aligner("learning from sentence pairs or corrections")
    if aligns_pairs and lexicon.examples:
        require_aligner("learning from the dictionary's example sentences")
    dictionary_tokens, valid = extract_dictionary_tokens(lexicon.pairs), valid_file.pairs if valid_file else []
    jobs = [
        (
            settings,
            code,
            dictionary_tokens[language_index],
            [pair[language_index] for pair in valid],
            inherited and inherited.samples[language_index],
        )
        for language_index, code in enumerate(codes)
    ]
    texts = list(workers.map(read_text, jobs))
    samples = [text.sample for text in texts]
    if settings.corpora:
        checks.check_corpora_differ(samples, settings.corpora)
    validator = BitextValidator(
        [sample.take_evenly(LANGID_SENTENCES) for sample in samples], lexicon, dictionary_tokens
    )
    file_entries = list(map(validator.build_entries, pair_files))
    unchecked = _collect_training_pairs(merge_entries(parent_entries, chain(*file_entries)), lexicon, settings)
    languages = _learn_languages(settings, texts, lexicon, unchecked, workers)
    # The dictionaries come first, since swapped corpora would make any pairs look swapped too.
    for file in files:
        if file.path != settings.corrections:
            file_languages = languages[::-1] if file.reverse else languages
            checks.check_orientation(file.path, file.reading, *file_languages)
            check_languages(file.path, file.reading, file_languages)
    entries = orient_corrections(entries, languages)
    lexicon = merge_lexicons(inherited.lexicon, entries) if inherited else entries
    if parent:
        parent.check_text_size(languages)
    notes = [*map(str, files), *chain.from_iterable(text.notes for text in texts)]
    if valid_file:
        valid = [
            entry.pair
            for entry in _filter_valid_entries(
                validator, valid_file, validator.build_entries(valid_file), PairOverlap([]), notes
            )
        ]
    in_valid = PairOverlap(valid)
    new_entries = [
        entry
        for file, candidates in zip(pair_files, file_entries, strict=True)
        for entry in _filter_valid_entries(validator, file, candidates, in_valid, notes)
    ]
    memory_entries = drop_superseded(merge_entries(parent_entries, new_entries))
    if inherited and not valid:  # A pair that is now in the translation memory cannot be used for validation.
        in_memory = PairOverlap([entry.pair for entry in memory_entries])
        valid = [pair for pair in inherited.valid if pair not in in_memory]
    words = [
        entry.pair for entry in memory_entries if entry.target is not None and is_word(entry.pair[1 - entry.target])
    ]
    lexicon = replace(lexicon, pairs=list(dict.fromkeys(words + lexicon.pairs))) if words else lexicon
    pairs = [pair for pair in _collect_training_pairs(memory_entries, lexicon, settings) if pair not in in_valid]
    # Corrections that were added directly to the translation memory are also new to the model.
    sentences = [
        entry.pair for entry in (*new_entries, *(entry for entry in parent_entries if entry.target is not None))
    ]
    new_examples = NewExamples(
        sentences + entries.examples + entries.pairs, entries.corrections + entries.reverse_corrections
    )
    paths = [file.path for file in files] or [settings.init or Path()]
    return Inputs(
        TrainingInputs(lexicon, samples, memory_entries, valid), texts, languages, pairs, new_examples, paths, notes
    )


def get_anchoring_lexicon(lexicon: Lexicon, settings: Settings) -> Lexicon:
    """A method that does not anchor must learn nothing from the dictionary, not even which words are names."""
    return lexicon if settings.recipe.build_method().dictionary == "anchors" else Lexicon(lexicon.languages)


class PairOverlap:
    """Contains any pair that has the same normalised source or target as one of `pairs`."""

    def __init__(self, pairs: list[Pair]) -> None:
        self._texts = [{normalize_sentence(pair[language_index]) for pair in pairs} for language_index in (0, 1)]

    def __contains__(self, pair: Pair) -> bool:
        return any(texts and normalize_sentence(text) in texts for texts, text in zip(self._texts, pair, strict=True))


def _filter_valid_entries(
    validator: BitextValidator, file: PairFile, memory_entries: list[MemoryEntry], valid: PairOverlap, notes: list[str]
) -> list[MemoryEntry]:
    """Drop invalid entries and those in `valid`, and append their counts to `notes`. Corrections are always kept."""
    reasons = validator.find_invalid_pairs(file, [entry.pair for entry in memory_entries])
    reasons |= {index: "also in --valid" for index, entry in enumerate(memory_entries) if entry.pair in valid}
    reasons = {index: reason for index, reason in reasons.items() if index not in file.corrections}
    if reasons:
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in Counter(reasons.values()).most_common())
        notes.append(f"{file.name}: left out {len(reasons):,} pairs ({counts}), from line {file.lines[min(reasons)]}.")
    return [entry for index, entry in enumerate(memory_entries) if index not in reasons]


def _collect_training_pairs(memory_entries: list[MemoryEntry], lexicon: Lexicon, settings: Settings) -> list[Pair]:
    """Deduplicate the pairs, since a duplicate of a held-out pair would be trained on."""
    examples = lexicon.examples if settings.recipe.build_method().tokeniser == "words" else []
    return list(dict.fromkeys(chain((entry.pair for entry in memory_entries), examples)))


def _learn_languages(
    settings: Settings, texts: list[Text], lexicon: Lexicon, pairs: list[Pair], workers: WorkerPool
) -> list[Language]:
    jobs = (
        (
            code,
            append_paired_sentences(
                text.sample.sentences, [pair[language_index] for pair in pairs[: SmtConfig.max_pairs]]
            ),
            [word for word in get_anchoring_lexicon(lexicon, settings).get_headwords(code) if not word.isalpha()],
            text.sample.stride == 1,
        )
        for language_index, (code, text) in enumerate(zip(settings.langs, texts, strict=True))
    )
    languages = workers.map(Language.learn, jobs)
    return [
        language.with_apostrophe_style(pair[language_index] for pair in pairs)
        for language_index, language in enumerate(languages)
    ]
