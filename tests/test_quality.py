"""Confidence from a run, and estimates learnt from labels."""

import json
import sys
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import get_cli_error, read_file_lines, run_cli, save_tiny_encoder, write_file_lines

from anchored_nmt import AnchoredError
from anchored_nmt.quality.confidence import Confidence
from anchored_nmt.quality.estimator import Estimator
from anchored_nmt.quality.examples import Examples, read_labels

STORED = Path(__file__).parent / "stored" / "format-1-quality"
EDGE_CASES = Examples(["", "…", "The dog.", "dog " * 3000, "狗 在 跑"], ["", "…", "", "waru " * 2000, "\u200b"])


def generate_corrupted_examples(count, seed):
    """Return translations with some words corrupted, and the corrupted fraction of each."""
    rng = np.random.default_rng(seed)
    rows = [rng.integers(30, size=rng.integers(4, 12)) for _ in range(count)]
    corruption_masks = [rng.random(len(row)) < rng.random() for row in rows]
    sources = [" ".join(f"s{word}" for word in row) for row in rows]
    translations = [
        " ".join(f"{'bad' if flag else 't'}{word}" for word, flag in zip(row, flags, strict=True))
        for row, flags in zip(rows, corruption_masks, strict=True)
    ]
    return Examples(sources, translations), np.array(list(map(np.mean, corruption_masks)))


def write_example_files(directory, examples):
    source, translation = (
        write_file_lines(directory / "src", examples.sources),
        write_file_lines(directory / "mt", examples.translations),
    )
    return ["--source", source, "--translation", translation]


def compute_pearson(first, second):
    return np.corrcoef(np.array(first, float), second)[0, 1]


def test_fit_and_score_learn_the_labels(tmp_path):
    (train, labels), (test, expected) = generate_corrupted_examples(200, 0), generate_corrupted_examples(60, 1)
    flags = ["--labels", write_file_lines(tmp_path / "labels", labels), "--output", tmp_path / "model"]
    run_cli("quality", "fit", *write_example_files(tmp_path, train), *flags)
    scores = run_cli("quality", "score", tmp_path / "model", *write_example_files(tmp_path, test)).stdout.split()
    assert compute_pearson(scores, expected) > 0.9
    assert "exists already" in get_cli_error("quality", "fit", *write_example_files(tmp_path, train), *flags)
    estimator = Estimator.load(tmp_path / "model")
    assert estimator.score(Examples(test.sources[7:8], test.translations[7:8])) == pytest.approx(
        [float(scores[7])], abs=1e-3
    )
    assert all(0 <= score <= 1 for score in estimator.score(EDGE_CASES))
    assert estimator.score(Examples([], [])) == [] and len(estimator.score(Examples([""], [""]))) == 1


def test_a_documents_label_is_learnt_from_its_sentences(tmp_path):
    def write_documents(count, seed):
        lengths = np.random.default_rng(seed).integers(1, 5, count)
        examples, labels = generate_corrupted_examples(lengths.sum(), seed)
        names = write_file_lines(tmp_path / "names", np.arange(count).repeat(lengths))
        max_labels = np.maximum.reduceat(labels, np.cumsum(lengths) - lengths)
        return [*write_example_files(tmp_path, examples), "--documents", names], max_labels

    flags, labels = write_documents(150, 0)
    run_cli(
        "quality",
        "fit",
        *flags,
        "--labels",
        write_file_lines(tmp_path / "labels", labels),
        "--output",
        tmp_path / "model",
    )
    flags, expected = write_documents(50, 1)
    assert compute_pearson(run_cli("quality", "score", tmp_path / "model", *flags).stdout.split(), expected) > 0.85
    assert "--documents" in get_cli_error("quality", "score", tmp_path / "model", *flags[:4])


def test_an_encoder_from_a_directory_adds_to_the_features(tmp_path, monkeypatch):
    (train, labels), (test, expected) = generate_corrupted_examples(80, 0), generate_corrupted_examples(40, 1)
    encoder = save_tiny_encoder(tmp_path / "encoder", " ".join(train.sources + train.translations).split())
    Estimator.fit(train, labels, encoder=str(encoder)).save(tmp_path / "model")
    estimator = Estimator.load(tmp_path / "model")
    scores = estimator.score(test)
    assert compute_pearson(scores, expected) > 0.8 and np.isfinite(estimator.score(EDGE_CASES)).all()
    save_tiny_encoder(encoder, " ".join(train.sources + train.translations).split(), seed=1)
    with pytest.raises(AnchoredError, match="not the one that"):
        Estimator.load(tmp_path / "model").score(test)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(AnchoredError, match=r"pip install '\.\[transformers\]'"):
        Estimator.load(tmp_path / "model").score(test)


def load_stored_estimator(directory):
    """A real estimator is too large to store. Arbitrary values with the stored names and shapes pin the format."""
    (directory / "quality.json").write_bytes((STORED / "quality.json").read_bytes())
    arrays = {}
    for name, (shape, dtype) in json.loads((STORED / "arrays.json").read_text()).items():
        values = np.sin(crc32(name.encode()) % 1000 + np.arange(np.prod(shape))).reshape(shape)
        values = values / 5 if name.startswith(("network", "ridge")) else 3 * values**2 + 1
        arrays[name] = (np.sort(values) - 2 if name == "pairs" else values).astype(dtype)
    save_file(arrays, directory / "quality.safetensors")
    return Estimator.load(directory)


def test_a_stored_estimator_still_gives_the_same_scores(tmp_path):
    sources, translations, scores = zip(
        *(line.split("\t") for line in read_file_lines(STORED / "expected.tsv")), strict=True
    )
    assert load_stored_estimator(tmp_path).score(Examples(sources, translations)) == pytest.approx(
        list(map(float, scores)), abs=1e-3
    )


@pytest.mark.parametrize(
    "text", ["0.25\n1\n", "0.25\r1\r", "\ufeff0,25\r\n1,0\r\n\r\n", '"0,25"\n 1e0 ', "25%\n100 %\n"]
)
def test_labels_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels", Examples("ab", "ab")).tolist() == [0.25, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [("hter\n1\n2", "line 1: 'hter'"), ("1\nnan", "line 2"), ("1\n\n2", "line 2"), ("1", "has 1 labels, not 2")],
)
def test_bad_labels_are_named(tmp_path, text, message):
    with pytest.raises(AnchoredError, match=message):
        read_labels(write_file_lines(tmp_path / "labels", [text]), Examples("ab", "ab"))


def test_misaligned_or_useless_input_is_refused(tmp_path):
    source, short = write_file_lines(tmp_path / "src", "abc"), write_file_lines(tmp_path / "short", "ab")
    with pytest.raises(AnchoredError, match="short ends after line 2"):
        Examples.read(source, short)
    with pytest.raises(AnchoredError, match="line 3: x came before"):
        Examples.read(source, source, write_file_lines(tmp_path / "names", "xyx"))
    for count, message in (5, "too few"), (30, "every label is the same"):
        with pytest.raises(AnchoredError, match=message):
            Estimator.fit(generate_corrupted_examples(count, 0)[0], [0.5] * count)


@pytest.mark.parametrize("run", ["trained", "default_run", "transformer_run"])
def test_confidence_distinguishes_a_translation_from_another_sentences(request, run, toy):
    confidence, source, target = (
        Confidence.load(request.getfixturevalue(run)),
        *map(read_file_lines, (toy / "test.en", toy / "test.qaa")),
    )
    matched, mismatched = (
        np.array(confidence.score(Examples(source, text))) for text in (target, target[1:] + target[:1])
    )
    assert (matched > mismatched).mean() > 0.95
    paragraph = confidence.score(Examples([" ".join(source[:30])], [" ".join(target[:30])]))
    assert paragraph == pytest.approx(confidence.score(Examples(source[:30], target[:30], [30])), abs=0.02)
    edge_case_scores = confidence.score(EDGE_CASES, "qaa")
    assert edge_case_scores[:3] == [1, 1, 0] and all(0 <= score <= 1 for score in edge_case_scores)


def test_score_finds_the_direction_from_the_text(default_run, toy, tmp_path):
    source, target = (read_file_lines(toy / name)[:20] for name in ("test.qaa", "test.en"))
    flags = ["quality", "score", default_run, *write_example_files(tmp_path, Examples(source, target))]
    scores = run_cli(*flags).stdout.split()
    assert len(scores) == 20 and scores == run_cli(*flags, "--to", "en").stdout.split()
    assert "add --to" in get_cli_error(
        "quality", "score", default_run, *write_example_files(tmp_path, Examples(source, source))
    )
