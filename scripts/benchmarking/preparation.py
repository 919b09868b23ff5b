"""`anchored-nmt prepare` against SentencePiece and fairseq-preprocess, and how it scales."""

import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from anchored_nmt.fileio.files import read_lines
from anchored_nmt.training.sizes import SIZES
from anchored_nmt.workers import get_core_count
from benchmarking.measure import BIN, Benchmark, Measurement, format_row, measure_commands

_CORPUS, _LANGUAGES, _SIZE = "throughput.en-ru", ("en", "ru"), "small"


def compare_preparation(bench: Benchmark) -> Iterator[str]:
    text_directory = _write_text(bench, 1_000_000)
    yield bench.compare_with_peer(
        "Preparing 1,000,000 lines",
        lambda: _run_product(bench, text_directory, "prepare"),
        lambda: _run_peer(bench, text_directory),
        "s",
    )


def benchmark_scaling(bench: Benchmark) -> Iterator[str]:
    small, large = (
        _run_product(bench, _write_text(bench, line_count), "train", "--method", "bootstrap", "--updates", 8)
        for line_count in (1_000_000, 10_000_000)
    )
    yield format_row(
        "Preparing and 8 updates: 10,000,000 lines against 1,000,000",
        f"{large.value:.0f} s against {small.value:.0f} s",
        "",
        f"{large.value / small.value:.1f}x as long",
        f"{large.megabytes:,.0f} against {small.megabytes:,.0f}",
    )


def _write_text(bench: Benchmark, line_count: int) -> Path:
    """Half in each language. A line joins the halves of two real ones, and every third gains an unseen word."""
    directory = bench.work_directory / f"text-{line_count}"
    directory.mkdir(exist_ok=True)
    for code in _LANGUAGES:
        if (directory / f"mono.{code}").exists():
            continue
        sentences, rng = (
            [line.split() for line in read_lines(bench.get_text_path(_CORPUS, f"mono.{code}"))],
            random.Random(0),
        )
        with (directory / f"mono.{code}").open("w", encoding="utf-8") as stream:
            for index in range(line_count // 2):
                first, second = rng.choices(sentences, k=2)
                start, end = first[: len(first) // 2], second[len(second) // 2 :]
                new_words = [first[-1][:4] + second[0][1:]] if index % 3 == 0 else []
                stream.write(" ".join(start + new_words + end) + "\n")
    return directory


def _run_product(bench: Benchmark, text_directory: Path, command: str, *flags: object) -> Measurement:
    output = bench.work_directory / "prepared"
    shutil.rmtree(output, ignore_errors=True)
    return measure_commands(
        [
            BIN / "anchored-nmt",
            command,
            *bench.build_input_flags(_CORPUS, text_directory),
            "--size",
            _SIZE,
            "--output",
            output,
            *flags,
        ]
    )


def _run_peer(bench: Benchmark, text_directory: Path) -> Measurement:
    output = bench.work_directory / "prepared-by-peer"
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    subwords = [
        sys.executable,
        Path(__file__).with_name("peer_subwords.py"),
        output,
        SIZES[_SIZE].pieces,
        get_core_count(),
    ]
    parts = [measure_commands([*subwords, *(text_directory / f"mono.{code}" for code in _LANGUAGES)])]
    for code in _LANGUAGES:
        flags = ["--only-source", "--trainpref", output / f"mono.{code}", "--srcdict", output / "dict.txt"]
        parts.append(
            measure_commands(
                [BIN / "fairseq-preprocess", *flags, "--destdir", output / code, "--workers", get_core_count()]
            )
        )
    return Measurement(sum(part.value for part in parts), max(part.megabytes for part in parts), "")
