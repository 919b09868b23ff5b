"""`analyze precision` against scoring the full matrix, on synthetic vectors."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from anchored_nmt.vectors.scaling import normalize_rows
from benchmarking.measure import BIN, Benchmark, Measurement, format_row, measure_commands

_WIDTH, _TOPICS, _QUERIES, _BLOCK = 300, 2_000, 1_500, 10_000
# Every number from -0.999 to 0.999, padded to one width, so that a block of lines is one array lookup.
_FORMATTED_VALUES = np.array([f" {value / 1000:+.3f}".replace("+", "0") for value in range(-999, 1000)], "S7")


def _write_vectors(bench: Benchmark, language_index: int, word_count: int) -> Path:
    """Write vectors clustered around topics, with a common direction that creates hubs. Translations add noise."""
    path = bench.work_directory / f"{language_index}-{word_count}.vec"
    if path.exists():
        return path
    shared_rng, language_rng = np.random.default_rng(0), np.random.default_rng(1 + language_index)
    spectrum = np.arange(5, _WIDTH + 5) ** -0.4
    topics, centre = (
        normalize_rows(shared_rng.normal(size=(_TOPICS, _WIDTH)) * spectrum),
        normalize_rows(shared_rng.normal(size=(1, _WIDTH))),
    )
    with path.open("wb") as stream:
        stream.write(f"{word_count} {_WIDTH}\n".encode())
        for start in range(0, word_count, _BLOCK):
            meaning, noise = (
                normalize_rows(rng.standard_normal((_BLOCK, _WIDTH), np.float32) * spectrum)
                for rng in (shared_rng, language_rng)
            )
            vectors = (
                topics[shared_rng.integers(_TOPICS, size=_BLOCK)]
                + 0.6 * meaning
                + shared_rng.gamma(2, 0.2, (_BLOCK, 1)) * centre
            )
            vectors = normalize_rows(vectors + language_rng.uniform(0.2, 1.6, (_BLOCK, 1)) * noise)
            lines = _FORMATTED_VALUES[np.rint(vectors * 999).astype(int) + 999]
            stream.writelines(b"w%d%s\n" % (index, line.tobytes()) for index, line in enumerate(lines, start))
    return path


def _write_inputs(bench: Benchmark, source_words: int, target_words: int) -> tuple[Path, Path, Path]:
    dictionary = bench.work_directory / "test.tsv"
    dictionary.write_text("".join(f"w{index}\tw{index}\n" for index in range(5_000, 5_000 + _QUERIES)))
    return _write_vectors(bench, 0, source_words), _write_vectors(bench, 1, target_words), dictionary


def _measure_precision(first: Path, second: Path, dictionary: Path) -> Measurement:
    return measure_commands(
        [BIN / "anchored-nmt", "analyze", "precision", "--vectors", first, second, "--dictionary", dictionary, "--json"]
    )


def compare_csls(bench: Benchmark) -> Iterator[str]:
    inputs = _write_inputs(bench, 200_000, 200_000)
    peer_precisions: list[dict[str, float]] = []

    def run_product() -> Measurement:
        result = _measure_precision(*inputs)
        if (precision := json.loads(result.output)["csls"]) != peer_precisions[-1]:
            raise ValueError(f"precision {precision} differs from the peer's {peer_precisions[-1]}")
        return result

    def run_peer() -> Measurement:
        result = measure_commands([sys.executable, Path(__file__).with_name("peer_csls.py"), *inputs, bench.device])
        peer_precisions.append(json.loads(result.output))
        return result

    yield bench.compare_with_peer("Precision by CSLS, 200,000 words a side", run_product, run_peer, "s")


def benchmark_scaling(bench: Benchmark) -> Iterator[str]:
    result = _measure_precision(*_write_inputs(bench, 200_000, 2_000_000))
    yield format_row(
        "Precision by CSLS, 2,000,000 target words", f"{result.value:.0f} s", "", "", f"{result.megabytes:,.0f}"
    )
