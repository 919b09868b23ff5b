"""`learn` and `train --init`: new pairs and corrections take effect, and the parent run's are kept."""

import csv
import shutil
from pathlib import Path

import openpyxl
import pytest
from support import (
    generate_unseen_pairs,
    get_cli_error,
    read_file_lines,
    read_weights,
    run_cli,
    score_chrf,
    write_file_lines,
    write_pair_file,
)

from anchored_nmt import AnchoredError, Translator, learn
from anchored_nmt.demo import DICTIONARY, LANGUAGES
from anchored_nmt.pairs import read_pairs
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.translator import Draft

STORED = Path(__file__).parent / "stored"
HEADER = "source", "draft", "correction", "doubts"


def replace_animal(pairs, old, new):
    """Return the pairs that contain the noun `old`, replaced by `new`, which no corpus or dictionary has."""
    return [
        (a.replace(old[0], new[0]), b.replace(old[1], new[1]).replace(old[1].title(), new[1].title()))
        for a, b in pairs
        if old[0] in a
    ]


@pytest.fixture(scope="module")
def zebras(toy):
    return replace_animal(generate_unseen_pairs(toy, 600), ("horse", "kavo"), ("zebra", "zibo"))[:20]


@pytest.fixture(scope="module")
def otters(toy):
    return replace_animal(generate_unseen_pairs(toy, 600), ("dog", "waru"), ("otter", "lutu"))[:20]


@pytest.fixture(scope="module")
def first(prepare, toy, otters, tmp_path_factory):
    """A run with pairs and a correction, whose input files have been deleted."""
    directory = tmp_path_factory.mktemp("files")
    corpora = tuple(
        write_file_lines(directory / f"mono.{code}", read_file_lines(toy / f"mono.{code}")[:600]) for code in LANGUAGES
    )
    files = {
        "dictionary": (Path(shutil.copy(DICTIONARY, directory)),),
        "pairs": (write_pair_file(directory / "pairs.tsv", otters),),
        "corrections": write_file_lines(directory / "words.csv", ["en,qaa", "king,majo", "river,fluvo"]),
    }
    run = prepare(method="gloss", corpora=corpora, **files).directory
    shutil.rmtree(directory)
    return run


def write_review_sheet(path, rows):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in HEADER, *rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter=";" if path.suffix == ".csv" else "\t").writerows([HEADER, *rows])
    return path


def translate_line(run, line, to="qaa"):
    return Translator.load(run).translate([line], to)[0].lower()


def read_memory_entries(run):
    return [(entry.pair, entry.target) for entry in ModelDirectory.open(run).memory.read_entries()]


def test_twenty_corrections_carry_over_and_nothing_is_lost(first, zebras, otters, tmp_path):
    rows = [("The cat waits.", "Not corrected.", "", ""), *((b, "Draft, wrong.", a, "a doubt") for a, b in zebras)]
    second, third = tmp_path / "second", tmp_path / "third"
    assert (
        "Done"
        in run_cli(
            "learn", first, "--pairs", write_review_sheet(tmp_path / "sheet.xlsx", rows), "--output", second
        ).stderr
    )
    assert read_memory_entries(second) == [(pair, None) for pair in otters] + [(pair, 0) for pair in zebras]
    assert "zibo" not in translate_line(first, "The zebra waits.")

    ModelDirectory.open(second).memory.add_correction("Good morning.", "Bono mato.", "qaa")
    words = {
        "corrections": write_file_lines(tmp_path / "words.csv", ["en,qaa", "king,rexo"]),
        "dictionary": write_file_lines(tmp_path / "more.tsv", ["comet\tkometo"]),
    }
    learn(second / "model", output=third, **words)
    assert read_memory_entries(third) == read_memory_entries(second) and len(read_memory_entries(third)) == 41
    translator = Translator.load(third)
    expected_words = {
        "zebra": "zibo",
        "otter": "lutu",
        "king": "rexo",
        "river": "fluvo",
        "comet": "kometo",
        "cat": "misa",
    }
    for english, other in expected_words.items():
        assert other in translator.translate([f"The {english} waits."], "qaa")[0].lower()
    english, other = map(list, zip(*zebras, strict=True))
    assert translator.translate(other, "en") == english
    assert "zebra" in translator.translate(["Zibo misam adu."], "en")[0].lower()


def test_a_correction_is_used_at_once_at_any_position_in_a_line(first, tmp_path):
    model = shutil.copytree(first / "model", tmp_path / "model")
    translator, other = Translator.load(model), Translator.load(model)
    before = translator.drafts(["The cat waits."], "qaa")[0]
    other.correct("The dog waits.", "Waru\xa0espe!", "qaa")
    assert translator.drafts([" The  dog waits."], "qaa") == [Draft(" Waru\xa0espe!", "memory", 1, [])]
    (mixed,) = translator.drafts(["The cat waits. The dog waits. The cat waits."], "qaa")
    assert mixed.text == f"{before.text} Waru\xa0espe! {before.text}"
    assert (mixed.engine, mixed.confidence) == (before.engine, before.confidence)
    other.correct("The cat waits.", "Misa espe.", "qaa")
    assert other.forget("The cat waits.", "qaa") == "Misa espe."
    other.correct("The dog waits.", "Waru espe.", "qaa")
    expected = {
        "• The dog waits.": "• Waru espe.",
        "<p>The <b>dog</b> waits. The cat waits.</p>": f"<p><b>Waru</b> espe. {before.text}</p>",
        "The cat waits.\tThe dog waits.": f"{before.text}\tWaru espe.",
        "": "",
    }
    assert translator.translate(expected, "qaa") == list(expected.values())
    assert translator.translate(["Waru espe."], "en") == ["The dog waits."]


def test_a_training_pair_is_reproduced_unless_a_correction_replaces_one_of_its_words(first, otters, tmp_path):
    pairs = [pair for pair in otters if "king" not in pair[0] and "river" not in pair[0]]
    assert Translator.load(first).translate([a for a, _ in pairs], "qaa") == [b for _, b in pairs]
    assert "majo" in translate_line(first, next(a for a, _ in otters if "king " in a))


@pytest.mark.parametrize("name", ["ask.xlsx", "ask.csv"])
def test_questions_are_about_what_is_new_and_are_read_back(first, otters, tmp_path, name):
    text = ["The dog waits.", "=The yak sees the newt.", "The newt sees the yak.", "The gnu waits.", otters[0][0]]
    flags = ["--to", "qaa", "--sentences", 1, "--output", tmp_path / name]
    run_cli("ask", first, write_file_lines(tmp_path / "text", text), *flags)
    if name.endswith(".xlsx"):
        rows = [[cell or "" for cell in row] for row in openpyxl.load_workbook(tmp_path / name).active.values]
    else:
        rows = list(csv.reader((tmp_path / name).read_text("utf-8-sig").splitlines()))
    assert rows[0] == list(HEADER) and rows[1][0] in text[1:3] and [row[0] for row in rows[2:]] == ["gnu"]
    assert "already exists" in get_cli_error("ask", first, tmp_path / "text", *flags)
    if name.endswith(".xlsx"):
        workbook = openpyxl.load_workbook(tmp_path / name)
        workbook.active["C3"] = "gonu"
        workbook.save(tmp_path / name)
        learn(first, pairs=tmp_path / name, output=tmp_path / "new")
        assert "gonu" in translate_line(tmp_path / "new", "The cat sees the gnu.")


def test_a_network_is_carried_over_and_does_not_override_new_words(transformer_run, zebras, toy, tmp_path):
    words = write_file_lines(tmp_path / "words.csv", ["en,qaa", "king,rexo"])
    translator = learn(
        transformer_run,
        pairs=write_pair_file(tmp_path / "pairs.tsv", zebras),
        corrections=words,
        output=tmp_path / "new",
    )
    assert read_weights(tmp_path / "new") == read_weights(transformer_run)
    output = translator.translate(["The king sees the zebra."], "qaa")[0].lower()
    assert "rexo" in output and "zibo" in output
    text, references = read_file_lines(toy / "test.qaa"), read_file_lines(toy / "test.en")
    before, after = (
        score_chrf(candidate.translate(text, "en"), references)
        for candidate in (Translator.load(transformer_run), translator)
    )
    assert after > before - 2


def test_learning_equals_training_from_scratch(prepare, toy, zebras, tmp_path):
    corpora = tuple(
        write_file_lines(tmp_path / code, read_file_lines(toy / f"mono.{code}")[:400]) for code in LANGUAGES
    )
    pairs = write_pair_file(tmp_path / "pairs.tsv", zebras)
    before, retrained = (
        prepare(method="gloss", corpora=corpora, pairs=pair_files).directory for pair_files in ((), (pairs,))
    )
    learn(before, pairs=pairs, output=tmp_path / "new")
    for path in (retrained / "model").iterdir():
        assert path.read_bytes() == (tmp_path / "new" / "model" / path.name).read_bytes(), path.name


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv"])
def test_a_sheets_direction_is_detected_from_its_text(first, zebras, tmp_path, suffix):
    (a, b), (c, d), (e, f) = zebras[:3]
    rows = [(a, "", f'"{b}", -1', ""), (c, d, "OK", ""), ("Skipped.", "Draft.", "?", ""), ("12", "12", "twelve", "")]
    rows += [(f"{f} {f}", "", f"{e} {e}", "")]
    model = shutil.copytree(first / "model", tmp_path / "copied")
    learn(model, pairs=write_review_sheet(tmp_path / f"sheet{suffix}", rows), output=tmp_path / "new")
    expected = [((a, f'"{b}", -1'), 1), ((c, d), 1), ((f"{e} {e}", f"{f} {f}"), 0)]
    assert [entry for entry in read_memory_entries(tmp_path / "new")[20:] if "12" not in entry[0]] == expected


def test_rejected_commands_write_no_files(first, zebras, tmp_path):
    pairs, new = write_pair_file(tmp_path / "pairs.tsv", zebras), tmp_path / "new"
    swapped = write_pair_file(tmp_path / "swapped.tsv", [pair[::-1] for pair in zebras])
    copied = shutil.copytree(first / "model", tmp_path / "copied")
    for run, keywords, message in [
        (first, {}, "nothing to learn"),
        (
            first,
            {"pairs": write_review_sheet(tmp_path / "blank.csv", [("A cat.", "Misa.", "", "")])},
            "no row has a correction",
        ),
        (first, {"pairs": swapped}, "the qaa sentences come first"),
        (copied, {"pairs": swapped}, "the qaa sentences come first"),
        (first, {"pairs": pairs, "output": first}, "exists already"),
        (first, {"pairs": pairs, "output": first / "model" / "new"}, "inside the model"),
        (copied, {"dictionary": DICTIONARY}, "can take only --pairs"),
    ]:
        with pytest.raises(AnchoredError, match=message):
            learn(run, **{"output": new} | keywords)
        assert not new.exists() and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["memory.tmx", "memory.tsv"])
def test_the_memory_is_exported(first, otters, tmp_path, name):
    run_cli("memory", first, "--output", tmp_path / name)
    assert read_pairs(tmp_path / name, LANGUAGES) == otters
    assert "exists already" in get_cli_error("memory", first, "--output", tmp_path / name)


def test_a_correction_is_deleted_from_the_command_line(first, tmp_path):
    model, forget_flags = (
        shutil.copytree(first / "model", tmp_path / "model"),
        ("--forget", "The dog waits.", "--to", "qaa"),
    )
    ModelDirectory.open(model).memory.add_correction("The dog waits.", "Waru espe.", "qaa")
    assert "both --forget" in get_cli_error("memory", model, *forget_flags[:2])
    assert "Taken back: Waru espe." in run_cli("memory", model, *forget_flags).stderr
    assert read_memory_entries(model) == read_memory_entries(first)
    assert "remembers no translation" in get_cli_error("memory", model, *forget_flags)


@pytest.mark.parametrize("name", ["format-1-run", "format-2-run"])
def test_a_stored_run_learns_too(zebras, toy, tmp_path, name):
    old, new = STORED / name / "run", tmp_path / "new"
    learn(old, pairs=write_pair_file(tmp_path / "pairs.tsv", zebras), output=new)
    assert "zibo" in translate_line(new, "The zebra waits.") and "waru" in translate_line(new, "The dog waits.")
    assert set(read_memory_entries(new)) == {*read_memory_entries(old), *((pair, None) for pair in zebras)}
    before, after = (ModelDirectory.open(run_directory).load_weights().tensors for run_directory in (old, new))
    assert before.keys() == after.keys() and all((before[key] == after[key]).all() for key in before)


def test_init_takes_new_files_and_keeps_the_parent_runs_data(first, prepare, toy, zebras, otters, tmp_path):
    corpora = tuple(
        write_file_lines(tmp_path / code, read_file_lines(toy / f"mono.{code}")[-12:]) for code in LANGUAGES
    )
    parallel = tuple(
        write_file_lines(tmp_path / f"pairs.{language_index}", [pair[language_index] for pair in zebras])
        for language_index in (0, 1)
    )
    run = prepare(
        method="gloss",
        init=first,
        corpora=corpora,
        parallel=parallel,
        dictionary=(write_file_lines(tmp_path / "more.tsv", ["comet\tkometo"]),),
        corrections=write_file_lines(tmp_path / "words.csv", ["en,qaa", "king,rexo"]),
    )
    assert read_memory_entries(run.directory) == [(pair, None) for pair in otters + zebras]
    assert set(run.data.read_text("sample", "en")) == {
        *read_file_lines(toy / "mono.en")[:600],
        *read_file_lines(corpora[0]),
    }
    output = translate_line(run.directory, "The king sees the zebra. The otter sees the comet near the river.")
    assert all(word in output for word in ("rexo", "zibo", "lutu", "kometo", "fluvo"))


def test_init_from_a_copied_model_needs_enough_text(first, prepare, toy, tmp_path):
    corpora = tuple(write_file_lines(tmp_path / code, read_file_lines(toy / f"mono.{code}")[:50]) for code in LANGUAGES)
    with pytest.raises(AnchoredError, match="it would forget"):
        prepare(method="gloss", corpora=corpora, init=shutil.copytree(first / "model", tmp_path / "copied"))
