"""Reconstructing the training inputs of a run that stored none, from its token ids and merged dictionary."""

import random
from collections.abc import Iterator
from itertools import cycle

from anchored_nmt.codec.form import Form
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.lexicon import Lexicon, Pair
from anchored_nmt.preparation.sample import Sample
from anchored_nmt.preparation.training_inputs import TrainingInputs, read_text_pairs
from anchored_nmt.text.words import PLACEHOLDERS, join_words
from anchored_nmt.training.prepared_data import SELECTION_SET, PreparedData

_MAX_SENTENCES = 150_000


def is_recoverable(data: PreparedData) -> bool:
    return all(len(data.open_corpus("mono", Form(code))) for code in data.languages)


def recover_training_inputs(data: PreparedData) -> TrainingInputs:
    return TrainingInputs(
        _recover_lexicon(data),
        [_recover_sample(data, code) for code in data.languages],
        [],
        read_text_pairs(data, "valid"),
    )


def _recover_lexicon(data: PreparedData) -> Lexicon:
    """The pairs have lost their capitals and names, so like a dictionary's examples they stay out of the memory."""
    codes, path, anchorers = data.languages, data.directory / "dictionary.tsv", data.codec.pair.anchorers
    entries = read_dictionary(path, codes).pairs if path.exists() else []
    first = anchorers[codes[0]]
    corrected = {key: translation.lower() for key, translation in first.anchors.corrections.words.items()}
    return Lexicon(
        codes,
        pairs=entries,
        corrections=[
            (word, target_word)
            for word, target_word in entries
            if corrected.get(first.get_key(word)) == target_word.lower()
        ],
        forms={code: list(anchorers[code].anchors.morphology.headwords_by_form.items()) for code in codes},
        examples=_recover_pairs(data) + read_text_pairs(data, SELECTION_SET),
    )


def _recover_sample(data: PreparedData, code: str) -> Sample:
    """The rare word at each placeholder is unknown, so fill them at random according to the language's word counts."""
    corpus, language = data.open_corpus("mono", Form(code)), data.codec.pair.languages[code]
    rows = list(map(data.codec.vocabulary.decode, corpus.sample_rows(_MAX_SENTENCES)))
    stored_keys = set(map(language.get_key, set().union(*rows)))
    rare = [
        language.truecase_word(key)
        for key, count in language.counts.items()
        if key not in stored_keys
        for _ in range(count)
    ]
    random.Random(0).shuffle(rare)
    fillers = cycle(rare or ["1"])
    return Sample(
        [_fill_placeholders(row, fillers) for row in rows] + data.read_text("held", code), -(-len(corpus) // len(rows))
    )


def _recover_pairs(data: PreparedData) -> list[Pair]:
    name, forms = f"parallel-{data.languages[1]}", list(map(Form, data.languages))
    if not all(len(data.open_corpus(name, form)) for form in forms):
        return []
    first, second = (
        [
            _fill_placeholders(data.codec.vocabulary.decode(row), cycle("1"))
            for row in data.open_corpus(name, form).sample_rows(10**9)
        ]
        for form in forms
    )
    return list(zip(first, second, strict=True))


def _fill_placeholders(words: list[str], fillers: Iterator[str]) -> str:
    return join_words(next(fillers) if word in PLACEHOLDERS else word for word in words)
