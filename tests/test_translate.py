"""One model, trained by the real fairseq-train, through each interface."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BIN, INPUTS, get_cli_error, read_events, read_file_lines, run_checked, run_cli

import fairseq_plugins
from anchored_nmt import AnchoredError, Translator
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.load(trained)


def test_the_network_learns_to_beat_word_by_word(translator, toy, prepare):
    source, references = read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa")
    baseline = Translator.load(prepare(method="word-by-word").directory).translate(source, to="qaa")
    assert (
        compute_bleu(translator.translate(source, to="qaa"), references, "13a")
        > compute_bleu(baseline, references, "13a") + 10
    )


def test_the_logged_bleu_is_sacrebleus_on_the_raw_files(trained, toy, tmp_path):
    output = run_cli("translate", trained, "--to", "qaa", "--beam", 1, stdin=(toy / "test.en").read_text()).stdout
    printed = run_checked("sacrebleu", toy / "test.qaa", "-b", "-w", 4, stdin=output).stdout
    best = [event for event in read_events(trained, "validation") if event["best"]][-1]
    assert best["details"]["BLEU en>qaa"] == pytest.approx(float(printed), abs=1e-3)


@pytest.mark.parametrize(
    ("language", "text", "name"), [("zh", "狗", "zh"), ("th", "หมา", "char"), ("fr", "chien", "13a")]
)
def test_the_tokeniser_suits_the_language(language, text, name):
    assert choose_bleu_tokeniser([text], language) == name


@pytest.mark.parametrize("program", ["fairseq-generate", "fairseq-interactive"])
def test_fairseqs_greedy_output_agrees_with_translate(program, trained, translator, toy):
    source = read_file_lines(toy / "test.en")
    flags = ["--gen-subset", "valid"]
    if program == "fairseq-interactive":
        flags, source = (
            ["--buffer-size", 50, "--batch-size", 20],
            [*source, "", "42", "Zbigniew waits. The </s> dog jumps."],
        )
    flags += ["--user-dir", Path(fairseq_plugins.__file__).parent, "--task", "anchored_translation", "--beam", 1]
    checkpoint = trained / "checkpoints" / "translate" / "checkpoint_best.pt"
    process = run_checked(program, trained / "data", "--path", checkpoint, *flags, stdin="\n".join(source) + "\n")
    hypotheses = {
        int(row[0][2:]): row[2] for line in process.stdout.splitlines() if (row := line.split("\t"))[0].startswith("D-")
    }
    assert [hypotheses[index] for index in range(len(source))] == translator.translate(source, to="qaa", beam=1)


def test_one_line_out_for_each_line_in(trained):
    output = run_cli(
        "translate", trained, "--to", "qaa", stdin=(INPUTS / "text" / "line-breaks.en").read_bytes()
    ).stdout
    assert [bool(line) for line in output.splitlines()] == [True, False, True, True, False, True, True]


def test_numbers_symbols_addresses_and_names_are_kept(translator):
    output = translator.translate(read_file_lines(INPUTS / "text" / "keep-as-typed.en"), to="qaa")
    kept = [["12 m²", "3.5%", "…", "☃"], ["https://example.org/a_b?x=1&y=2"], ["Zbigniew", "</s> <unk> @@ ▁ <b>"]]
    assert [[text for text in texts if line.count(text) == 1] for line, texts in zip(output, kept, strict=True)] == kept


def test_a_paragraph_is_translated_sentence_by_sentence(translator, toy):
    sentences = read_file_lines(toy / "test.en")
    assert translator.translate([" ".join(sentences)], to="qaa") == [
        " ".join(translator.translate(sentences, to="qaa"))
    ]


def test_a_correction_reaches_the_translation(trained, tmp_path):
    (tmp_path / "sheet.csv").write_text("en,qaa\ndog,woofo\n")
    process = run_cli(
        "translate", trained, "--to", "qaa", "--corrections", tmp_path / "sheet.csv", stdin="The king helps the dog."
    )
    assert "woofo" in process.stdout.lower() and "waru" not in process.stdout.lower()


def test_a_line_from_a_pipe_is_answered_before_the_next_comes(trained, translator):
    command = [BIN / "anchored-nmt", "translate", trained, "--to", "qaa"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("The dog waits.", file=process.stdin, flush=True)
        assert [process.stdout.readline().strip()] == translator.translate(["The dog waits."], to="qaa")


def test_wrong_requests(trained, translator, tmp_path):
    assert "leave out --method" in get_cli_error("translate", trained, "--to", "en")
    assert "no such directory" in get_cli_error("translate", tmp_path / "nothing", "--to", "en")
    with pytest.raises(AnchoredError, match="into qaa, not de"):
        translator.translate(["x"], to="de")
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate("The dog waits.", to="qaa")


def test_the_model_directory_alone_translates_and_holds_no_pickle(trained, translator, tmp_path):
    directory = shutil.copytree(trained / "model", tmp_path / "copy")
    assert {path.suffix for path in directory.iterdir()} == {".json", ".model", ".safetensors"}
    assert Translator.load(directory).translate(["The cat rests."], "qaa") == translator.translate(
        ["The cat rests."], "qaa"
    )


@pytest.mark.parametrize("name", ["model.json", "languages.json", "subwords.model", "weights.safetensors"])
def test_a_damaged_model_file_is_named(tmp_path, name):
    path = shutil.copytree(STORED / "model", tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:101])
    with pytest.raises(AnchoredError, match=name):
        Translator.load(tmp_path).translate(["x"], to="qaa")


def test_a_later_format_is_refused(tmp_path):
    metadata_path = shutil.copytree(STORED / "model", tmp_path / "model") / "model.json"
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | {"format": 99}))
    with pytest.raises(AnchoredError, match="later release"):
        Translator.load(tmp_path)


def test_a_stored_model_still_gives_the_same_output():
    source, expected = zip(*(line.split("\t") for line in read_file_lines(STORED / "expected.tsv")), strict=True)
    assert Translator.load(STORED).translate(source, to="qaa", beam=1) == list(expected)
