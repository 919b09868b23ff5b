"""The analyze commands and the report."""

import gzip
import json
import os
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import lxml.html
import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from support import (
    INPUTS,
    build_input_flags,
    generate_unseen_pairs,
    get_cli_error,
    run_checked,
    run_cli,
    write_file_lines,
    write_pair_file,
)

from anchored_nmt import AnchoredError
from anchored_nmt.analysis.induction import induce
from anchored_nmt.analysis.pictures import draw, render_figure, save
from anchored_nmt.analysis.precision import precision
from anchored_nmt.analysis.projection import project
from anchored_nmt.analysis.similarity import similarity
from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.report.page import write_report
from anchored_nmt.report.verdict import measure_agreement
from anchored_nmt.vectors.scaling import normalize_rows
from anchored_nmt.vectors.space import Space, read_vectors

MARKUP_SENTENCE = "The dog <script>document.title='ran'</script> waits <img src=x> for $5 & $6."


def write_vectors(path, words, vectors):
    lines = (f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, vectors, strict=True))
    path.write_text(f"{len(words)} {len(vectors[0])}\n{''.join(lines)}")
    return path


def generate_words(prefix, count):
    return [prefix + "".join(chr(97 + int(digit)) for digit in str(index)) for index in range(count)]


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    """A run with held-out entries, whose first validation sentence looks like markup."""
    directory = tmp_path_factory.mktemp("analysed")
    for code in "en", "qaa":
        (directory / code).write_text(f"{MARKUP_SENTENCE}\n{(toy / f'test.{code}').read_text()}")
    options = ["--method", "at", "--hold-out", 4, "--valid", directory / "en", directory / "qaa", "--updates", 150]
    flags = ["--width", 64, "--max-tokens", 200, "--copy-loss", "inf"]
    run_cli(
        "train", *build_input_flags(toy), *options, "--processes", 1, "--output", directory / "<b>run", "--", *flags
    )
    return directory / "<b>run"


@pytest.fixture(scope="module")
def glossed(prepare, toy):
    return prepare(method="gloss", valid=(toy / "test.en", toy / "test.qaa")).directory


def test_a_no_break_space_is_part_of_a_word():
    space = read_vectors(INPUTS / "vectors" / "no-break-space.vec")
    assert space.words == ["10\xa0km", "cat", "dog"] and space.find_row("10 km") == 0
    np.testing.assert_allclose(space.vectors[1], [0.6, 0.8])


@pytest.mark.parametrize(
    "text",
    [
        "2 2\ncat 3 4\ndog 0 1\n",
        "\ufeff2 2\r\ncat 3 4 \r\n\r\ndog 0 1",
        "cat\t3\t4\ndog  0e0 1.0\n",
        "4 2\ncat 3 4\nnone 0 0\ncat 1 1\ndog 0 1\n",
    ],
)
def test_vector_files_as_people_have_them(tmp_path, text):
    (tmp_path / "a.vec.gz").write_bytes(gzip.compress(text.encode()))
    space = read_vectors(tmp_path / "a.vec.gz")
    assert space.words == ["cat", "dog"]
    np.testing.assert_allclose(space.vectors, [[0.6, 0.8], [0, 1]])


def test_a_word_may_hold_spaces_and_differ_in_case(tmp_path):
    (tmp_path / "a.vec").write_text("4 2\nParis 1 0\n. . . 1 1\nCat 0 1\ncat 1 2\n")
    space = read_vectors(tmp_path / "a.vec")
    assert list(map(space.find_row, ["paris", ". . .", "Cat", "cat", "CAT", "dog"])) == [0, 1, 2, 3, 2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("3 2\ncat 3 4\n", "has 1 of the 3 words"),
        ("2 2\ncat 3 4\ndog 1\n", "line 3"),
        ("2 2\ncat 3 4\ndog 0.1 0.2 0.3\n", "line 3"),
        ("cat 3 4\ndog nan 1\n", "line 2"),
        ("cat 0,3 0,4\n", "line 1"),
        ("cat\n", "line 1"),
    ],
)
def test_a_damaged_vector_file_is_named(tmp_path, text, message):
    (tmp_path / "a.vec").write_text(text)
    with pytest.raises(AnchoredError, match=f"a.vec.*{message}"):
        read_vectors(tmp_path / "a.vec")


@given(st.text("0123456789 .\n\t-ea", max_size=30))
def test_no_vector_file_ends_in_a_traceback(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.vec"
    path.write_text(text)
    try:
        space = read_vectors(path)
    except AnchoredError as error:
        assert "any.vec" in str(error)
    else:
        np.testing.assert_allclose(np.linalg.norm(space.vectors, axis=1), np.ones(len(space.words)), atol=1e-4)


def test_precision_counts_any_listed_translation_and_reports_coverage(tmp_path):
    first = write_vectors(tmp_path / "a.vec", "abcd", np.eye(4))
    second = write_vectors(tmp_path / "b.vec", "wxyz", np.eye(4) + 0.1)
    (tmp_path / "test.txt").write_text("a x\na w\nb y\nc unknown\nunknown z\n")
    script = Path(__file__).parents[1] / "scripts" / "embeddings" / "precision.py"
    process = run_checked(
        sys.executable, script, "--vectors", first, second, "--dictionary", tmp_path / "test.txt", "--json"
    )
    result = json.loads(process.stdout)
    assert result["csls"] == result["cosine"] == {"1": 0.5, "5": 1, "10": 1} and result["coverage"] == 0.5


def test_a_run_is_scored_only_on_held_out_entries(run):
    spaces, pairs = Spaces.of_run(run), read_dictionary(DICTIONARY, ("en", "qaa")).pairs
    held_out_result, everything = precision(spaces), precision(spaces, pairs)
    assert (held_out_result.word_count, held_out_result.excluded_count, everything.excluded_count) == (
        4,
        0,
        len(dict(pairs)) - 4,
    )
    assert everything.csls == held_out_result.csls
    with pytest.raises(AnchoredError, match="trained with all"):
        precision(spaces, set(pairs) - set(spaces.held_out))


def test_parallel_sentences_are_closer_than_mismatched_ones(run, toy):
    layers = json.loads(run_cli("analyze", "similarity", run, "--json").stdout)["layers"]
    assert [layer["layer"] for layer in layers] == [0, 1, 2]
    assert all(layer["parallel"] > layer["mismatched"] + 0.01 for layer in layers)
    first, second = ((toy / f"test.{code}").read_text().splitlines()[:2] for code in ("en", "qaa"))
    straight, crossed = (
        similarity(run, [*zip(first, targets, strict=True), ("", "")]) for targets in (second, second[::-1])
    )
    assert [layer.mismatched for layer in straight] == pytest.approx([layer.parallel for layer in crossed], abs=1e-5)


def test_an_induced_dictionary_is_one_that_train_accepts(run, prepare, tmp_path):
    (tmp_path / "induced.tsv").write_text(run_cli("analyze", "induce", run).stdout)
    assert prepare(method="at", dictionary=(tmp_path / "induced.tsv",)).data.codec.pair.anchorers["en"].anchors.entries


def test_induction_can_first_find_the_map():
    rng = np.random.default_rng(0)
    vectors, rotation = normalize_rows(rng.normal(size=(200, 12))), np.linalg.qr(rng.normal(size=(12, 12)))[0]
    first, second = (generate_words("both", 40) + generate_words(prefix, 160) for prefix in ("left", "right"))
    spaces = Spaces(Space(first, vectors), Space(second, normalize_rows(vectors @ rotation)))
    assert induce(spaces, rotate=True) == list(zip(first, second, strict=True)) != induce(spaces)


def test_a_plot_keeps_every_script_as_text():
    vectors = normalize_rows(np.random.default_rng(0).normal(size=(3, 5)))
    projection = project(
        Spaces(Space(["dog", "$a$"], vectors[:2]), Space(["собака", "狗", "<i>"], vectors)), ["dog", "$a$"]
    )
    picture = render_figure(draw(projection), "svg").decode()
    assert all(f">{word}</text>" in picture for word in ("dog", "$a$", "собака", "狗", "&lt;i&gt;"))


def test_a_bitmap_is_refused_where_no_font_has_a_letter():
    spaces = Spaces(Space(["word"], np.eye(2, dtype="f")[:1]), Space(["слово", "\U00018b00"], np.eye(2, dtype="f")))
    with pytest.raises(AnchoredError, match=r"write an \.svg"):
        render_figure(draw(project(spaces)), "png")


def test_plot_writes_a_picture(run, tmp_path):
    run_cli("analyze", "plot", run, "--output", tmp_path / "words.png")
    assert (tmp_path / "words.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["a.svg", "a.PNG", "a.pdf"])
def test_only_an_unmodified_generated_image_is_overwritten(tmp_path, name):
    path = tmp_path / name
    save(Figure((1, 1)), path)
    first = path.read_bytes()
    save(Figure((2, 1)), path)
    saved_bytes = path.read_bytes()
    assert saved_bytes != first
    for foreign_bytes in (
        b"notes",
        render_figure(Figure((1, 1)), name[2:].lower()),
        saved_bytes[:60] + b" " + saved_bytes[60:],
    ):
        path.write_bytes(foreign_bytes)
        with pytest.raises(AnchoredError, match="choose another name"):
            save(Figure((1, 1)), path)
        assert path.read_bytes() == foreign_bytes


def test_an_image_with_a_checksum_still_opens(tmp_path):
    for name in "a.png", "a.svg":
        save(Figure((2, 1)), tmp_path / name)
    assert matplotlib.image.imread(tmp_path / "a.png").shape[:2] == (150, 300)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "144pt"


def test_someone_elses_file_is_refused_before_the_work(glossed, tmp_path):
    page, logo = (write_file_lines(tmp_path / name, ["<p>Ours</p>"]) for name in ("index.html", "logo.svg"))
    assert "logo.svg: exists" in get_cli_error("analyze", "plot", tmp_path / "no-run", "--output", logo)
    with pytest.raises(AnchoredError, match=r"index\.html: exists"):
        write_report(glossed, page)
    assert page.read_text() == logo.read_text() == "<p>Ours</p>\n"
    write_file_lines(page, ["<title>run: anchored-nmt report</title>"])
    assert write_report(glossed, page) == write_report(glossed, page) == page


def read_report_verdict(run, directory):
    return lxml.html.parse(write_report(run, directory / "report.html")).getroot().body[1].text_content()


def test_a_report_leads_with_a_plain_verdict(glossed, tmp_path):
    verdict = read_report_verdict(glossed, tmp_path)
    assert verdict.startswith("This translator makes drafts.") and not re.search("gloss|network|chrF|BLEU", verdict)
    assert re.search(r"qaa to English: (Useful|Rough) drafts.* In 100 sentences .* \d\d% of its words", verdict)
    assert "--pairs" in verdict and "--valid" not in verdict


def test_a_verdict_claims_nothing_that_was_not_measured(prepare, tmp_path):
    verdict = read_report_verdict(prepare(method="word-by-word").directory, tmp_path)
    assert verdict.count("Not measured") == 2 and "--valid" in verdict and "The dictionary knows" in verdict


def test_without_valid_the_engine_selection_pairs_are_scored(prepare, toy, tmp_path):
    data = prepare(pairs=(write_pair_file(tmp_path / "pairs.tsv", generate_unseen_pairs(toy, 300)),)).data
    agreement = measure_agreement(None, data, "qaa")  # The final translator was trained on them, so is not used.
    assert agreement.sentence_count >= 10 and agreement.fraction > 0.6


def test_wrong_requests_are_refused(run, toy, prepare):
    assert "either a RUN" in get_cli_error("analyze", "precision")
    assert "no network" in get_cli_error("analyze", "induce", prepare(method="word-by-word").directory)
    assert "no vector for zebra" in get_cli_error("analyze", "plot", run, "--word", "zebra")
    assert "not a run" in get_cli_error("report", toy)


def test_a_report_has_every_section_and_keeps_text_as_text(run):
    page = lxml.html.parse(run_cli("report", run).stdout.strip()).getroot()
    assert len(page.findall(".//h2")) == 7 and "Not shown" not in page.text_content()
    assert page.findtext(".//h1") == "<b>run" and not page.findall(".//script")
    assert all(link.startswith("data:") for _, _, link, _ in page.iterlinks())
    assert "of its words were the same" in page.body[1].text_content() and "dashed line" in page.text_content()
    first = page.find(".//td")
    assert [(ruby[0].text, ruby[1].text) for ruby in first.iter("ruby")][:1] in (
        [("dog", "waru")],
        [("waits", "spera")],
    )
    for gloss in first.findall(".//rt"):
        gloss.drop_tree()
    assert first.text_content() == MARKUP_SENTENCE


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_runs_nothing_from_the_text(run, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    report = write_report(run, tmp_path / "report.html")
    page = lxml.html.fromstring(run_checked(shutil.which("chromium"), *flags, "--dump-dom", report.as_uri()).stdout)
    assert page.findtext(".//title") == "<b>run: report by anchored-nmt"
    assert "<script>" in page.text_content() and len(page.findall(".//img")) == 3


def test_a_run_in_progress_has_a_report(prepare, run, tmp_path):
    directory = prepare().directory
    (directory / "log.jsonl").write_text((run / "log.jsonl").read_text() + '{"event": "progr')
    page = write_report(directory).read_text()
    assert "No model has been saved yet" in page and "Stage: translate" in page and "words are covered" in page
    assert "Sample translations" in write_report(prepare(method="word-by-word").directory).read_text()
