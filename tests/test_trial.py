"""Engine selection in a default run with sentence pairs, whose network is trained too briefly to beat the pointer."""

import re
from pathlib import Path

import pytest
from support import (
    build_input_flags,
    generate_unseen_pairs,
    read_file_lines,
    run_checked,
    run_cli,
    score_chrf,
    translate_phrase_based,
    write_pair_file,
)

import fairseq_plugins
from anchored_nmt import Translator, learn
from anchored_nmt.codec.engine_choice import TOLERANCE, EngineSelection
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.export import export
from anchored_nmt.quality.confidence import Confidence
from anchored_nmt.quality.examples import Examples
from anchored_nmt.report.page import write_report
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.steps import Input


@pytest.fixture(scope="module")
def run(toy, shared):
    def train_run(directory):
        pairs = generate_unseen_pairs(toy, 300)
        for language_index, code in enumerate(("en", "qaa")):  # Users' corpora often hold their pairs too.
            text = (toy / f"mono.{code}").read_text() + "".join(f"{pair[language_index]}\n" for pair in pairs)
            (directory / f"mono.{code}").write_text(text)
        options = ["--pairs", write_pair_file(directory / "pairs.tsv", pairs), "--updates", 200, "--processes", 1]
        flags = ["--width", 64, "--feed-forward", 64, "--max-tokens", 200]
        stderr = run_cli(
            "train", *build_input_flags(directory), *options, "--output", directory / "run", "--", *flags
        ).stderr
        (directory / "told.txt").write_text(stderr)

    return shared("lost", train_run) / "run"


@pytest.fixture(scope="module")
def source(toy):
    return [*read_file_lines(toy / "test.en")[:40], "Zbigniew 42"]


def test_a_network_that_is_not_selected_is_not_run(run, source, monkeypatch):
    weights = ModelDirectory.open(run).load_weights(tensors=False)
    assert not weights.faults and [selection.tolerance for selection in weights.selections.values()] == [0, 0]
    monkeypatch.delattr(TorchBackend, "translate")
    assert len(Translator.load(run).translate(source, "qaa")) == len(source)


def test_the_done_line_and_the_report_name_the_selected_engine(run):
    summary, report = (run.parent / "told.txt").read_text().partition("Done. ")[2], write_report(run).read_text()
    assert "Into en, a network chooses and orders" in summary
    for language in "en", "qaa":
        (finding,) = re.findall(rf"Into {language}, .*network.*", summary)
        assert finding in report


def test_the_reported_gain_is_what_the_model_scores_on_the_selection_pairs(run):
    data, model_directory, stderr = (
        PreparedData(run / "data"),
        ModelDirectory.open(run),
        (run.parent / "told.txt").read_text(),
    )
    pointer_languages = [
        to for to, selection in model_directory.load_codec().selections.items() if selection.uses_pointer
    ]
    assert pointer_languages
    for to in pointer_languages:
        source = data.codec.pair.get_other_code(to)
        text, references = data.read_text("trial", source), data.read_text("trial", to)
        outputs = (
            translate_phrase_based(data.selection_codec, text, source),
            translate_phrase_based(data.selection_codec, text, source, model_directory.load_codec().smt_model.pointer),
        )
        before, after = (score_chrf(output, references) for output in outputs)
        gain, count = re.search(rf"Into {to}, .* that is (\S+) chrF on (\d+) unseen pairs", stderr).groups()
        assert (float(gain), int(count)) == (pytest.approx(after - before, abs=0.06), len(text))


def test_the_selection_pairs_are_held_out_from_training(run, toy):
    data = PreparedData(run / "data")
    steps = [step for step in data.method.stages[-1].steps if step.input is Input.PAIRED and not step.trains_pointer]
    assert len(steps) == 2
    for step in steps:
        form = step.route.target
        selection_rows = set(map(tuple, data.codec.encode(data.read_text("trial", form.language), form).rows))
        paired, mono = (
            set(map(tuple, data.open_corpus(name, form).sample_rows(10**6))) for name in (step.corpus, "mono")
        )
        assert len(selection_rows) >= 50 and len(selection_rows) + len(paired) == 300
        assert selection_rows.isdisjoint(paired | mono) and paired & mono


def test_learning_more_keeps_the_pointer_and_repeats_engine_selection(run, toy, tmp_path):
    translator = learn(
        run,
        pairs=write_pair_file(tmp_path / "more.tsv", generate_unseen_pairs(toy, 600)[300:]),
        output=tmp_path / "new",
    )
    before, after = (ModelDirectory.open(run_directory).load_weights() for run_directory in (run, tmp_path / "new"))
    assert (before.tensors["pointer.embedding"] == after.tensors["pointer.embedding"]).all()
    assert before.selections["en"].scores != after.selections["en"].scores
    text, references = read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa")
    assert (
        score_chrf(translator.translate(text, "qaa"), references)
        > score_chrf(Translator.load(run).translate(text, "qaa"), references) - 1
    )


def test_an_export_has_the_pointer(run, toy, tmp_path):
    export(run, tmp_path / "export", to="en", format="ctranslate2")
    text = read_file_lines(toy / "test.qaa")[:40]
    drafts = Translator.load(tmp_path / "export").drafts(text, "en")
    assert drafts == Translator.load(run).drafts(text, "en") and drafts[0].engine == "pointer"


def test_the_pointer_beats_phrase_based_translation_from_a_verb_final_language(run, toy):
    text, references = read_file_lines(toy / "test.qaa"), read_file_lines(toy / "test.en")
    phrase_based = translate_phrase_based(ModelDirectory.open(run).load_codec(), text, "qaa")
    assert score_chrf(Translator.load(run).translate(text, "en"), references) > score_chrf(phrase_based, references)


def test_translating_with_the_pointer_needs_no_torch(run):
    script = (
        f"import sys, anchored_nmt as a; a.Translator.load({str(run)!r}).drafts(['A dog.'], 'qaa'); print(*sys.modules)"
    )
    assert "torch" not in run_checked("python", "-c", script).stdout.split()


def test_a_student_translates_as_its_teacher_does(run, source, tmp_path):
    run_cli(
        "distill",
        run,
        "--to",
        "qaa",
        "--updates",
        40,
        "--processes",
        1,
        "--output",
        tmp_path,
        "--",
        "--max-tokens",
        200,
    )
    assert Translator.load(tmp_path).translate(source, "qaa") == Translator.load(run).translate(source, "qaa")


def test_fairseq_generate_agrees_with_translate(run, toy):
    flags = ["--user-dir", Path(fairseq_plugins.__file__).parent, "--task", "anchored_translation", "--beam", 1]
    flags += ["--path", run / "checkpoints" / "translate" / "checkpoint_best.pt", "--gen-subset", toy / "test"]
    output = run_checked("fairseq-generate", run / "data", *flags).stdout
    hypotheses = sorted((int(index), text) for index, text in re.findall(r"(?m)^D-(\d+)\t.*\t(.*)", output))
    assert [text for _, text in hypotheses] == Translator.load(run).translate(read_file_lines(toy / "test.en"), "qaa")


def test_a_pointer_run_supports_analysis_confidence_and_streaming(run, toy, tmp_path):
    table = run_cli("analyze", "similarity", run, "--parallel", toy / "test.en", toy / "test.qaa").stdout
    *_, parallel, mismatched = table.split()
    assert float(parallel) > float(mismatched)
    run_cli("analyze", "plot", run, "--word", "dog", "--output", tmp_path / "near.svg")
    assert "waru" in (tmp_path / "near.svg").read_text()
    correct_score, incorrect_score = Confidence.load(run).score(
        Examples(["The dog waits."] * 2, ["Waru spera.", "Reku adu."]), "qaa"
    )
    assert correct_score > incorrect_score
    (stream,) = Simultaneous.load(run, to="qaa", k=2).translate(
        ["The small dog waits, and " * 4 + "the king helps Zbigniew."]
    )
    assert stream.text.count("Zbigniew") == 1 and stream.delays[0] < stream.words_read


@pytest.mark.parametrize(
    ("selection_fields", "expected_pattern"),
    [
        ({}, "adds nothing yet, so translations are glosses.$"),
        ({"uses_pointer": True}, r"chooses and orders.* \+0\.5 chrF on 70 unseen pairs"),
        ({"tolerance": TOLERANCE}, r"a network writes.* \+3\.0 chrF on 70 unseen pairs"),
        ({"tolerance": TOLERANCE, "uses_round_trips": True}, "Give --valid or --pairs to measure what that adds.$"),
    ],
)
def test_each_outcome_is_reported_with_its_own_gain(selection_fields, expected_pattern):
    scores = {"glosses": 40, "pointer": 40.5, "network": 43}
    assert re.search(
        expected_pattern, EngineSelection(scores=scores, sentence_count=70, **selection_fields).format_summary("qaa")
    )
