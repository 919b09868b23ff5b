"""Invalid input gives a one-line error before any training, and writes no files."""

import pytest
from support import (
    INPUTS,
    build_input_flags,
    get_cli_error,
    get_prepared_commands,
    run_cli,
    run_program,
    translate_word_by_word,
)

from anchored_nmt.demo import DICTIONARY
from anchored_nmt.errors import AnchoredError


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--methd", "at"], "--methd"),
        (["--method", "magic"], "choose from"),
        (["--minutes", "0"], "--minutes above 0"),
        (["--minutes", "nan"], "--minutes above 0"),
        (["--minutes", "1", "--updates", "1"], "one budget"),
        (["--size", "huge"], "--size huge"),
        (["--device", "tpu"], "--device tpu"),
        (["--encoding", "klingon"], "--encoding klingon"),
        (["--dictionary", "missing.tsv"], "missing.tsv: no such file"),
        (["--dictionary", INPUTS / "refused" / "windows-1252.tsv"], "--encoding"),
        (["--mono", "de", "text"], "not one of --langs"),
        (["--pretrain-data=de", "text"], "not one of --langs"),
        (["--mono", "text"], "takes a language and a file"),
        (["--method", "unmt", "--pretrain", "acp"], "use mlm"),
        (["--acp-join"], "need --pretrain acp"),
        (["--init", "nowhere"], "nowhere: no such directory"),
        (["--hold-out", "9999"], "too many"),
        (["--method", "at", "--subword-model", DICTIONARY], "not a SentencePiece model"),
        (["stray"], "one argument too many"),
    ],
)
def test_wrong_flags(toy, tmp_path, flags, message):
    assert message in get_cli_error("train", *build_input_flags(toy), "--output", tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_wrong_fairseq_flag_is_one_line_and_can_be_corrected(toy, tmp_path):
    command = ["train", *build_input_flags(toy), "--processes", 1, "--updates", 1, "--output", tmp_path / "run", "--"]
    assert "unrecognized arguments: --widht" in get_cli_error(*command, "--widht", 32)
    assert "must be a multiple" in get_cli_error(*command, "--width", 30)


def test_bad_corpora(prepare, toy, tmp_path):
    (tmp_path / "empty").write_text("\n \n")
    (tmp_path / "short").write_text("One line.\n")
    english, other = toy / "mono.en", toy / "mono.qaa"
    for changes, message in [
        ({"corpora": (english, tmp_path / "empty")}, "empty: holds no text"),
        ({"corpora": (english, tmp_path)}, "a directory"),
        ({"corpora": (english, english)}, "the same text"),
        ({"corpora": (other, english)}, "wrong way round.*corpora are swapped"),
        ({"dictionary": (), "reverse_dictionary": (DICTIONARY,)}, "wrong way round.*corpora are swapped"),
        ({"dictionary": ()}, "needs a --dictionary"),
        ({"langs": ("en", "en")}, "twice"),
        ({"valid": (english, tmp_path / "short")}, "short ends after line 1"),
    ]:
        with pytest.raises(AnchoredError, match=message):
            prepare(**changes)


@pytest.mark.parametrize("entries", ["quark\tzzz\nboson\tyyy\n", "the\tthe\ndog\tdog\n", "the\tдом\ndog\tпёс\n"])
def test_a_dictionary_that_matches_almost_nothing(prepare, tmp_path, entries):
    (tmp_path / "words.tsv").write_text(entries)
    with pytest.raises(AnchoredError, match=r"words\.tsv: matches almost nothing"):
        prepare(dictionary=(tmp_path / "words.tsv",))


def test_a_dictionary_that_names_its_languages_is_flipped(prepare, tmp_path):
    flipped = [" ,".join(line.split("\t")[::-1]) for line in DICTIONARY.read_text().splitlines()[1:]]
    (tmp_path / "named.csv").write_text("\n".join(["qaa,en", *flipped]))
    assert translate_word_by_word(prepare(dictionary=(tmp_path / "named.csv",)).data.codec, ["dog"], "en") == ["waru"]


def test_the_order_of_language_codes_makes_no_difference(prepare, toy):
    forward = prepare(method="bi-view").data
    backward = prepare(
        method="bi-view",
        corpora=(toy / "mono.qaa", toy / "mono.en"),
        langs=("qaa", "en"),
        dictionary=(),
        reverse_dictionary=(DICTIONARY,),
    ).data
    for form in forward.method.collect_stored_forms()["mono"]:
        assert list(forward.open_corpus("mono", form).sample_rows(50)) == list(
            backward.open_corpus("mono", form).sample_rows(50)
        )
    assert [str(route) for route in backward.method.routes] == ["qaa*>en", "en*>qaa"]


def test_text_as_windows_saves_it_prepares_the_same(prepare, toy, tmp_path):
    for name in "mono.en", "mono.qaa":
        (tmp_path / name).write_bytes((toy / name).read_text().replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    clean, saved = (
        prepare().data.directory,
        prepare(corpora=(tmp_path / "mono.en", tmp_path / "mono.qaa")).data.directory,
    )
    assert [path.name for path in clean.iterdir() if path.read_bytes() != (saved / path.name).read_bytes()] == []


def test_nothing_is_overwritten(toy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    command = ["train", *build_input_flags(toy), "--method", "word-by-word", "--output"]
    assert "exists and is not a run" in get_cli_error(*command, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    run_cli(*command, tmp_path / "run")
    assert "other settings (--mono, --seed)" in get_cli_error(
        *command, tmp_path / "run", "--seed", 2, "--mono", "en", toy / "test.en"
    )


def test_the_error_is_the_only_line(toy, tmp_path):
    (tmp_path / "words.tsv").write_text("quark\tzzz\n")
    process = run_program(
        "anchored-nmt", "train", *build_input_flags(toy)[:-1], tmp_path / "words.tsv", "--output", tmp_path / "run"
    )
    assert process.stderr.count("\n") == 1 and "matches almost nothing" in process.stderr


def test_a_run_that_has_not_trained_takes_any_budget(toy, tmp_path):
    command = [*build_input_flags(toy), "--method", "at", "--output", tmp_path / "run"]
    get_prepared_commands(*command)
    assert "--plan-minutes" in get_prepared_commands(*command, "--minutes", 3)[0]
