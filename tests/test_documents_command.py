"""`translate` with files."""

import gzip
import json

import pytest
from document_support import SAMPLES, build_docx, build_paragraph, build_text_run, get_segment_texts
from support import build_input_flags, get_cli_error, run_cli


@pytest.fixture(scope="module")
def model(toy, shared):
    return shared(
        "for-documents",
        lambda out: run_cli("train", *build_input_flags(toy), "--method", "word-by-word", "--output", out),
    )


def test_several_files_are_written_to_a_directory_in_their_formats(model, tmp_path):
    (tmp_path / "a.docx").write_bytes(build_docx(build_paragraph(build_text_run("dog"))))
    (tmp_path / "b.en.gz").write_bytes(gzip.compress(b"dog\n\ncat\n"))
    files = [tmp_path / "a.docx", tmp_path / "b.en.gz", *SAMPLES.iterdir()]
    run_cli("translate", model, "--to", "qaa", *files, "--output", tmp_path / "out")
    outputs = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert set(outputs) == {path.name.removesuffix(".gz") for path in files}
    assert get_segment_texts(outputs["a.docx"], "a.docx") == ["waru"]
    assert outputs["b.en"] == b"waru\n\nmisa\n"
    assert b"waru" in outputs["dialogue.srt"] and b"00:00:01,200 --> 00:00:03,400" in outputs["dialogue.srt"]


def test_a_page_is_printed_and_standard_input_may_go_to_a_file(model, tmp_path):
    (tmp_path / "a.html").write_text('<p class="dog">dog</p>')
    assert run_cli("translate", model, "--to", "qaa", tmp_path / "a.html").stdout == '<p class="dog">waru</p>'
    run_cli("translate", model, "--to", "qaa", "--output", tmp_path / "out", stdin="dog")
    assert (tmp_path / "out").read_text() == "waru\n"


def test_json_gives_each_lines_doubts_and_the_last_notice_counts_them(model):
    text = "The dog waits.\n\nThe xylophonist juggles.\n"
    result = run_cli("translate", model, "--to", "qaa", "--json", stdin=text)
    drafts = list(map(json.loads, result.stdout.splitlines()))
    assert all(list(draft) == ["text", "engine", "confidence", "doubts"] for draft in drafts)
    assert drafts[2]["doubts"] and drafts[2]["confidence"] < drafts[0]["confidence"]
    assert f" {sum(bool(draft['doubts']) for draft in drafts)} of 2;" in result.stderr.splitlines()[-1]
    scored = run_cli("translate", model, "--to", "qaa", "--confidence", stdin=text)
    assert scored.stdout.splitlines() == [f"{draft['text']}\t{draft['confidence']:.4f}" for draft in drafts]
    assert "--json" in scored.stderr.splitlines()[-1]


def test_json_lists_a_documents_segments_beside_the_document(model, tmp_path):
    (tmp_path / "a.md").write_text("\n# **dog** cat\n")
    result = run_cli("translate", model, "--to", "qaa", "a.md", "--json", "--output", "b.md", cwd=tmp_path)
    expected = {"text": "waru misa", "source": "dog cat", "file": "a.md", "place": "line 2"}
    assert expected.items() <= json.loads(result.stdout).items()
    assert (tmp_path / "b.md").read_text() == "\n# **waru** misa\n"


def test_text_that_fails_half_way_leaves_no_file(model, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"dog\ncaf\xe9\n")
    assert "line 2" in get_cli_error(
        "translate", model, "--to", "qaa", tmp_path / "a.txt", "--output", tmp_path / "b.txt"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.md --output mine.md", "mine.md: exists already"),
        ("a.md --output .", "a.md: exists already"),
        ("a.md a.md --output new", "would both be"),
        ("a.md mine.md", "--output DIRECTORY"),
        ("a.md --output a.docx", "comes back as Markdown"),
        ("a.md a.pptx --output new", "a presentation"),
        ("missing.md", "missing.md: no such file"),
        (f"{SAMPLES / 'leaflet.docx'}", "add --output"),
    ],
    ids=lambda value: value.rpartition("/")[2],
)
def test_a_mistake_is_refused_before_the_model_is_opened(tmp_path, arguments, cause):
    files = {"a.md": "dog", "mine.md": "mine", "a.pptx": "x"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cause in get_cli_error("translate", "no-run", "--to", "qaa", *arguments.split(), cwd=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
