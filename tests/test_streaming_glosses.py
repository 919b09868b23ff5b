"""Simultaneous phrase-based translation preserves what offline translation preserves."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BIN, INPUTS, read_file_lines, run_checked, write_file_lines, write_pair_file
from test_meaning import ENGLISH_NEGATOR, FRENCH_NEGATOR, NUMBERS, WORDS, generate_sentences

from anchored_nmt import Translator
from anchored_nmt.smt import incremental
from anchored_nmt.smt.clause_decoder import ClauseDecoder
from anchored_nmt.smt.incremental import ClauseLattice
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming import Simultaneous

LINES = st.lists(st.sampled_from([*WORDS, "not", "isn't", "flurb", "5", ",", "Ann", "dog."]), max_size=30)


@pytest.fixture(scope="module")
def folder(prepare, tmp_path_factory):
    directory = tmp_path_factory.mktemp("french")
    corpora = tuple(
        write_file_lines(directory / f"mono.{code}", generate_sentences(code == "fr", 600)) for code in ("en", "fr")
    )
    dictionary = write_pair_file(directory / "words.tsv", WORDS.items()), INPUTS / "meaning" / "negation.en-fr.tsv"
    return prepare(corpora=corpora, langs=("en", "fr"), dictionary=dictionary, method="gloss").directory


@pytest.fixture(scope="module")
def wait(folder):
    model_directory = ModelDirectory.open(folder)
    codec = model_directory.load_codec()
    return lambda k, texts, to="fr": Simultaneous(model_directory, codec, to, k).translate(texts)


@settings(max_examples=40)
@given(LINES, st.integers(1, 4))
def test_polarity_numbers_and_copied_words_are_kept(wait, words, k):
    (stream,) = wait(k, [" ".join(["the", "dog", *words])])
    assert bool(FRENCH_NEGATOR.search(stream.text)) == bool({"not", "isn't", "never"} & set(words))
    for word, translation in (NUMBERS | {"5": "5", "flurb": "flurb", "Ann": "Ann"}).items():
        if "twenty" not in words or word not in NUMBERS:
            assert len(re.findall(translation, stream.text, re.IGNORECASE)) == words.count(word)


@settings(max_examples=15)
@given(LINES, LINES, st.integers(1, 4))
def test_later_input_cannot_change_earlier_output(wait, start, rest, k):
    short, long = wait(k, [" ".join([*start, "cat"]), " ".join([*start, "boy", *rest])])
    early = [
        [piece for piece, delay in zip(stream.pieces, stream.delays, strict=True) if delay <= len(start)]
        for stream in (short, long)
    ]
    assert early[0] == early[1]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_words_that_belong_together_are_waited_for(folder, wait, k, tmp_path):
    assert (
        "deux mille trois cent sept chat"
        in wait(k, ["The dog sees two thousand three hundred and seven cats."])[0].text
    )
    for stream in wait(k, ["Le chien ne voit pas le chat.", "Le chien ne voit jamais le chat."], "en"):
        assert len(ENGLISH_NEGATOR.findall(stream.text)) == 1
    assert "vingt-trois" in wait(k, ["The dog sees twenty three men."])[0].text
    corrections = write_pair_file(tmp_path / "corrections.tsv", [("the ball boy", "ramasseur")])
    translator = Simultaneous.load(folder, to="fr", k=k, corrections=corrections)
    assert translator.translate(["The dog sees the ball boy."])[0].text == "Le chien voit ramasseur."


def test_a_line_shorter_than_k_is_translated_as_offline(folder, wait):
    source = [
        *read_file_lines(INPUTS / "text" / "keep-as-typed.en"),
        'The <b>dog</b> sees "the cat".  The boy\tsees.',
        "",
    ]
    assert [stream.text for stream in wait(99, source)] == Translator.load(folder).translate(source, "fr")


@pytest.mark.parametrize("words", ["the dog sees", "Ann 1000 %"])
def test_each_search_is_short_however_long_the_sentence(wait, words, monkeypatch):
    sizes, options = [0], ClauseDecoder.build_options

    def record_clause_sizes(engine, clauses, pointing):
        sizes.extend(len(clause.words) for clause in clauses)
        return options(engine, clauses, pointing)

    monkeypatch.setattr(ClauseDecoder, "build_options", record_clause_sizes)
    (stream,) = wait(2, [" ".join([words] * 40)])
    assert max(sizes) < 30 and stream.delays[0] < 30
    assert len(re.findall("chien|1000", stream.text)) == 40


def test_the_command_does_not_import_torch(folder):
    arguments = ["translate", folder, "--to", "fr", "--wait-k", 2]
    done = run_checked("python", "-X", "importtime", BIN / "anchored-nmt", *arguments, stdin="The dog sees the cat.\n")
    assert done.stdout == "Le chien voit le chat.\n"
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_final_punctuation_that_the_search_adds_to_part_of_a_sentence_is_not_written(wait, monkeypatch):
    def decode_with_stops(*arguments, decode=ClauseLattice.decode):
        return [replace(move, words=[*move.words, "。"]) for move in decode(*arguments)]

    monkeypatch.setattr(ClauseLattice, "decode", decode_with_stops)
    assert wait(1, ["The dog sees the cat."])[0].text.lower().endswith("chien voit le chat.")


@settings(max_examples=20)
@given(LINES, st.integers(1, 4))
def test_prefetching_a_lines_windows_changes_no_output_or_delay(wait, words, k):
    (prefetched,) = wait(k, [" ".join(words)])
    stream = wait(k, [""])[0].translator.stream()  # Its caches are empty.
    for word in words:
        stream.read(word)
    stream.finish()
    assert (stream.pieces, stream.delays) == (prefetched.pieces, prefetched.delays)


def test_a_line_is_analysed_in_one_batch_and_only_its_uncommitted_words_are_searched(wait, monkeypatch):
    batch_sizes, search_lengths, create_options, search = [], [], ClauseDecoder.build_options, incremental.search

    def record_batch(engine, clauses, pointing):
        batch_sizes.append(len(clauses))
        return create_options(engine, clauses, pointing)

    def record_search(lattice, *arguments):
        search_lengths.append(lattice.starts[1] - lattice.starts[0])
        return search(lattice, *arguments)

    monkeypatch.setattr(ClauseDecoder, "build_options", record_batch)
    monkeypatch.setattr(incremental, "search", record_search)
    wait(3, ["The dog sees the cat and the boy sees the dog. The boy sees the cat."])
    assert len(batch_sizes) == 1 and max(search_lengths) <= 5
