"""The translation memory."""

import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchored_nmt import AnchoredError
from anchored_nmt.memory.database import (
    MemoryEntry,
    MemorySegment,
    TranslationMemory,
    compute_sentence_key,
    drop_superseded,
    merge_entries,
    to_single_line,
)
from anchored_nmt.pairs import read_pairs
from anchored_nmt.pairs.tmx import serialise_tmx

LANGUAGES = "en", "fr"
# Saves corrections in an infinite loop, and prints the index of each once it is saved.
WRITER_SCRIPT = """
import itertools, pathlib, sys
from anchored_nmt.memory.database import TranslationMemory

for number in itertools.count(int(sys.argv[2])):
    memory = TranslationMemory(pathlib.Path(sys.argv[1]), ("en", "fr"))
    memory.add_correction(f"Line {number}.", f"Ligne {number}.", "fr")
    print(number, flush=True)
"""


@pytest.fixture
def memory(tmp_path):
    return TranslationMemory(tmp_path / "a ? #memory.sqlite", LANGUAGES)


def look_up_line(memory, line, to="fr"):
    return [segment.translation for segment in memory.look_up_lines([line], to)[0]]


def test_reading_makes_no_file(memory):
    assert memory.look_up_lines(["Hello. Bye.", ""], "fr") == [
        [MemorySegment("Hello. Bye.", None)],
        [MemorySegment("", None)],
    ]
    assert memory.read_entries() == [] and not memory.path.exists()


@pytest.mark.parametrize(
    "line",
    ["C'est un café fin !", " C’est  un cafe\u0301\tﬁn\xa0! ", "C'est un\u200b café fin!", "Ｃ'est un café fin\u202f!"],
)
def test_white_space_and_unicode_form_make_no_difference(memory, line):
    memory.add_correction("C'est un café fin !", "It's a fine\xa0coffee!", "en")
    assert look_up_line(memory, line, "en") == ["It's a fine\xa0coffee!"]


@pytest.mark.parametrize(("one", "other"), [("10²", "102"), ("a part", "apart"), ("1 .5", "1.5"), ("US", "us")])
def test_texts_that_may_differ_in_meaning_have_different_keys(one, other):
    assert compute_sentence_key(one) != compute_sentence_key(other)


@given(st.text())
def test_every_form_of_a_text_has_one_key(text):
    assert compute_sentence_key(unicodedata.normalize("NFD", f" {text}\t")) == compute_sentence_key(
        unicodedata.normalize("NFC", text)
    )


def test_sentences_are_found_inside_a_longer_line(memory):
    memory.add_correction("Wash them.", "Lavez-les.", "fr")
    memory.add_correction("Sit down. Wait here.", "Asseyez-vous et attendez ici.", "fr")
    (segments,) = memory.look_up_lines(["Hello there. Come in. Wash them. Sit down. Wait here. Goodbye."], "fr")
    assert segments == [
        MemorySegment("Hello there. Come in.", None),
        MemorySegment("Wash them.", "Lavez-les."),
        MemorySegment("Sit down. Wait here.", "Asseyez-vous et attendez ici."),
        MemorySegment("Goodbye.", None),
    ]


def test_a_paragraphs_sentences_are_stored_until_it_is_replaced(memory):
    memory.add_correction("Sit down. Wait here.", "Asseyez-vous. Attendez ici.", "fr")
    assert look_up_line(memory, "Wait here.") == ["Attendez ici."]
    memory.add_correction("Sit down. Wait here.", "Asseyez-vous et attendez.", "fr")
    assert look_up_line(memory, "Wait here.") == [None] and len(memory.read_entries()) == 1


def test_the_later_correction_wins_in_its_own_direction(memory):
    memory.add_entries([MemoryEntry(("Thanks.", "Merci."))])
    memory.add_correction("Thank you.", "Merci bein.", "fr")
    memory.add_correction("Thank  you.", "Merci.", "fr")
    memory.add_correction("Hello.", "Salut.", "fr")
    assert look_up_line(memory, "Thank you.") == ["Merci."]
    assert [look_up_line(memory, line, "en") for line in ("Merci.", "Merci bein.", "Salut.")] == [
        ["Thanks."],
        [None],
        ["Hello."],
    ]
    assert b"bein" not in memory.path.read_bytes()


def test_deleting_an_entry_restores_the_one_that_it_overrode(memory):
    assert memory.remove_translation("Thanks.", "fr") is None and not memory.path.exists()
    memory.add_entries([MemoryEntry(("Thanks.", "Merci."))])
    memory.add_correction("Thanks.", "Mersi.", "fr")
    assert memory.remove_translation("Thanks.", "en") is None
    assert memory.remove_translation(" Thanks .\n", "fr") == "Mersi." and b"Mersi" not in memory.path.read_bytes()
    assert look_up_line(memory, "Thanks.") == ["Merci."] and look_up_line(memory, "Mersi.", "en") == [None]
    assert memory.remove_translation("Merci.", "en") == "Thanks." and memory.read_entries() == []


def test_a_paragraph_is_deleted_whole_or_by_the_sentence(memory):
    paragraph = "Sit down. Wait here.", "Asseyez-vous. Attendez ici."
    memory.add_correction(*paragraph, "fr")
    assert memory.remove_translation(paragraph[0], "fr") == paragraph[1] and look_up_line(memory, paragraph[0]) == [
        None
    ]
    memory.add_correction(*paragraph, "fr")
    assert memory.remove_translation("Wait here.", "fr") == "Attendez ici."
    assert look_up_line(memory, paragraph[0]) == ["Asseyez-vous.", None]
    assert memory.read_entries() == [MemoryEntry(("Sit down.", "Asseyez-vous."), 1)]


def test_a_pair_that_is_given_again_does_not_undo_a_correction(memory):
    old, first, second = (
        MemoryEntry(("Hello.", "Salut.")),
        MemoryEntry(("Hello.", "Bonjur."), 1),
        MemoryEntry(("Hello.", "Bonjour."), 1),
    )
    assert drop_superseded(merge_entries([first, old, second], [old])) == [old, second]


@pytest.mark.parametrize("correction", [("Hello.", " \n", "fr"), ("", "Salut.", "fr"), ("Hello.", "Hallo.", "de")])
def test_an_incomplete_correction_is_refused(memory, correction):
    with pytest.raises(AnchoredError):
        memory.add_correction(*correction)


def test_a_damaged_file_is_named(memory):
    memory.path.write_bytes(b"not a database" * 100)
    with pytest.raises(AnchoredError, match=r"memory\.sqlite: damaged"):
        memory.read_entries()


def test_threads_each_see_their_correction_at_once(memory):
    def correct_and_look_up(index):
        memory.add_correction(f"Line {index}.", f"Ligne {index}.", "fr")
        return look_up_line(memory, f"Line {index}.")

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(correct_and_look_up, range(60))) == [[f"Ligne {index}."] for index in range(60)]
    assert len(memory.read_entries()) == 60


def test_a_kill_loses_no_saved_correction(memory):
    saved = []
    for start in 0, 1000, 2000:
        with subprocess.Popen(
            [sys.executable, "-c", WRITER_SCRIPT, memory.path, str(start)], stdout=subprocess.PIPE
        ) as writer:
            saved += [writer.stdout.readline() for _ in range(5)]
            writer.kill()
            saved += writer.stdout.readlines()
        assert all(look_up_line(memory, f"Line {int(index)}.") == [f"Ligne {int(index)}."] for index in saved)


@settings(max_examples=30)
@given(st.text("<>&\"' \x00\x0b\ufffeéa]").map(lambda text: " ".join(to_single_line(f"a{text}").split())))
def test_any_text_survives_tmx(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("tmx") / "memory.tmx"
    path.write_bytes(serialise_tmx(LANGUAGES, [((text, "b"), None), (("c", text), 0)]))
    assert read_pairs(path, LANGUAGES) == [(text, "b"), ("c", text)]
