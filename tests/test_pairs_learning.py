"""Training the phrase-based model on sentence pairs."""

import logging
import re
import shutil
from pathlib import Path

import pytest
from support import (
    build_input_flags,
    generate_unseen_pairs,
    get_cli_error,
    read_file_lines,
    run_checked,
    run_cli,
    score_chrf,
    translate_phrase_based,
    write_file_lines,
    write_pair_file,
)

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.text.language import Language

STORED = Path(__file__).parent / "stored" / "format-1-run"


def replace_horse_with_zebra(pairs):
    """Neither corpus has the word, nor does the dictionary."""
    return [(a.replace("horse", "zebra"), b.replace("kavo", "zibo").replace("Kavo", "Zibo")) for a, b in pairs]


@pytest.fixture(scope="module")
def pairs(toy):
    return replace_horse_with_zebra(generate_unseen_pairs(toy, 300))


@pytest.fixture(scope="module")
def learnt(toy, pairs, shared):
    def train_run(directory):
        flags = [
            "--method",
            "gloss",
            "--pairs",
            write_pair_file(directory / "pairs.tsv", pairs),
            "--output",
            directory / "run",
        ]
        run_cli("train", *build_input_flags(toy), *flags)

    return shared("learnt", train_run) / "run"


@pytest.fixture
def glosser(prepare, tmp_path):
    def glosser(pairs, **changes):
        files = (write_pair_file(tmp_path / "pairs.tsv", pairs),) if pairs else ()
        return Translator.load(prepare(method="gloss", pairs=files, **changes).directory)

    return glosser


def test_a_new_word_and_the_word_order_are_learnt(learnt, glosser):
    english, other = "The king helps the small zebra near the river.", "Reku zibom tini suvi ke adu."
    forward, backward = (
        Translator.load(learnt).translate(*arguments)[0] for arguments in (([english], "qaa"), ([other], "en"))
    )
    assert re.fullmatch(r"Reku\w* zibo\w* tini suvi ke adu\w*\.", forward)
    assert re.fullmatch(r"The kings? help\w* the small zebras? near the river\.", backward)
    assert "zibo" not in glosser([]).translate([english], "qaa")[0].lower()


@pytest.mark.parametrize(("source", "target"), [("en", "qaa"), ("qaa", "en")])
def test_pairs_improve_the_translation(learnt, glosser, toy, source, target):
    text, references = read_file_lines(toy / f"test.{source}"), read_file_lines(toy / f"test.{target}")
    before, after = (
        score_chrf(translator.translate(text, target), references)
        for translator in (glosser([]), Translator.load(learnt))
    )
    assert after > before + 3


def test_translating_needs_no_torch(learnt):
    script = f"""
import sys
from anchored_nmt import Translator
from anchored_nmt.text.language import Language
print(*Translator.load({str(learnt)!r}).translate(["The zebra waits."], "qaa"), "torch" in sys.modules)
"""
    assert re.fullmatch(r"Zibo.* False\n", run_checked("python", "-c", script).stdout)


def test_the_same_pairs_give_the_same_model_however_often_they_are_listed(learnt, prepare, pairs, tmp_path):
    second_model = (
        prepare(method="gloss", pairs=(write_pair_file(tmp_path / "twice.tsv", pairs + pairs[::-1]),)).directory
        / "model"
    )
    files = sorted((learnt / "model").iterdir())
    assert files and [path.name for path in files if path.read_bytes() != (second_model / path.name).read_bytes()] == []


@pytest.mark.parametrize("kind", ["1", "5", "60", "long", "all long", "one repeated", "numbers", "many numbers"])
def test_few_or_unusual_pairs_give_a_working_model(glosser, pairs, kind):
    def join_pairs(subset):
        return tuple(map(" ".join, zip(*subset, strict=True)))

    edge_cases = {
        "long": [join_pairs(pairs * 2), *pairs[:5]],
        "all long": [join_pairs(pairs[start : start + 30]) for start in range(150)],
        "one repeated": pairs[:1] * 200,
        "numbers": [("en", "qaa"), ("12", "12"), ("3.5", "3,5")],
        "many numbers": [("en", "qaa"), *((str(number), str(number)) for number in range(200))],
    }
    translator = glosser(edge_cases.get(kind) or pairs[: int(kind)])
    (other,), (english,) = translator.translate(["The dog waits 7."], "qaa"), translator.translate(["Waru 7."], "en")
    assert "waru" in other.lower() and "dog" in english.lower() and other.count("7") == english.count("7") == 1


def test_a_dictionarys_examples_are_learnt_from(glosser, pairs, tmp_path, caplog):
    examples = [f"\\xv {other}\n\\xe {english}" for english, other in pairs if "zebra" in english]
    toolbox = write_file_lines(tmp_path / "words.sfm", ["\\lx waru\n\\ge dog", *examples, "\n\\lx misa\n\\ge cat"])
    with caplog.at_level(logging.INFO, "anchored_nmt"):
        translator = glosser([], reverse_dictionary=(toolbox,))
    assert f"{len(examples)} sentence pairs." in caplog.messages
    assert "zibo" in translator.translate(["The zebra waits."], "qaa")[0].lower()


def test_a_correction_wins_over_the_pairs(glosser, learnt, pairs, tmp_path):
    sheet, text = (
        write_file_lines(tmp_path / "sheet.csv", ["en,qaa", "dog,woofo"]),
        [a for a, _ in pairs if " dog " in a],
    )
    for translator in glosser(pairs, corrections=sheet), Translator.load(learnt, corrections=sheet):
        output = " ".join(translator.translate(text, "qaa")).lower()
        assert output.count("woofo") == len(text) > 0 and "waru" not in output


def test_held_out_entries_are_not_learnt_from_pairs(prepare, pairs, tmp_path):
    data = prepare(method="gloss", pairs=(write_pair_file(tmp_path / "pairs.tsv", pairs),), hold_out=2).data
    held_out = [line.split("\t") for line in read_file_lines(data.directory / "held-out.tsv")]
    assert len(held_out) == 2
    for english, other in held_out:
        text = [english, *(line for line, _ in pairs if english in line)]
        assert other not in " ".join(translate_phrase_based(data.codec, text, "en")).lower()


def test_swapped_columns_are_refused_unless_a_header_names_them(glosser, pairs):
    swapped = [pair[::-1] for pair in pairs[:60]]
    with pytest.raises(AnchoredError, match=r"pairs\.tsv: the qaa sentences come first"):
        glosser(swapped)
    text = [english for english, _ in pairs[60:]]
    assert glosser([("qaa", "en"), *swapped]).translate(text, "qaa") == glosser(pairs[:60]).translate(text, "qaa")


def test_pairs_cannot_be_added_to_a_run(prepare, toy, pairs, tmp_path):
    flags = ["--pairs", write_pair_file(tmp_path / "pairs.tsv", pairs), "--output"]
    new, old = prepare().directory, shutil.copytree(STORED / "run", tmp_path / "old")
    for corpora, run in (toy, new), (STORED, old):
        assert "other settings (--pairs)" in get_cli_error("train", *build_input_flags(corpora), *flags, run)


def test_apostrophes_are_written_as_the_users_own_translations_have_them():
    language = Language.learn("lg", ["ng’abantu b’omu kibuga"] * 3)
    assert language.with_apostrophe_style(["n'omwana"] * 20).truecase_word("ng’abantu") == "ng'abantu"
    for ambiguous in ["n'omwana"] * 5, ["n'omwana n’omwana"] * 20:
        assert language.with_apostrophe_style(ambiguous).truecase_word("ng'abantu") == "ng’abantu"


def test_a_few_pairs_never_cause_a_word_to_be_dropped(glosser):
    (output,) = glosser([("The zebra waits.", "Zibo spera.")]).translate(["The king helps the zebra."], "qaa")
    assert re.search("zibo|zebra", output, re.IGNORECASE)
