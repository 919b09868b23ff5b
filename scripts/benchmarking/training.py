"""Anchored training against fairseq's online_backtranslation task, on the same token ids."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from fairseq.data import indexed_dataset

import fairseq_plugins
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.devices import has_fast_bf16
from anchored_nmt.training.batch_builder import ROUND_UPDATES
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.workers import get_core_count
from benchmarking.measure import BIN, Benchmark, Measurement, format_row, measure_commands

_PEER_WARM_UP = 2
_BATCHES_PER_UPDATE = 2  # An update has as many tokens as the peer's, which come in four batches.


def compare_tiny_size(bench: Benchmark) -> Iterator[str]:
    return _compare_training(bench, "multi30k.en-fr", "tiny", max_tokens=800, updates=24)


def compare_paper_size(bench: Benchmark) -> Iterator[str]:
    return _compare_training(bench, "throughput.en-ru", "paper", max_tokens=400, updates=8)


def build_transformer_flags(network: NetworkConfig) -> list[object]:
    """Return the flags for a fairseq Transformer with the dimensions of `network`."""
    flags: list[object] = ["--arch", "transformer", "--share-all-embeddings", "--dropout", network.dropout]
    for part, layers in ("encoder", network.encoder_layers), ("decoder", network.decoder_layers):
        flags += [f"--{part}-normalize-before", f"--{part}-layers", layers, f"--{part}-embed-dim", network.width]
        flags += [f"--{part}-ffn-embed-dim", network.feed_forward, f"--{part}-attention-heads", network.heads]
    return flags


def binarise_rows(rows: RaggedArray, prefix: Path, vocabulary_size: int) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    builder = indexed_dataset.make_builder(f"{prefix}.bin", "mmap", vocabulary_size)
    for ids in rows.append_token(EOS):
        builder.add_item(torch.tensor(ids))
    builder.finalize(f"{prefix}.idx")


def _compare_training(bench: Benchmark, corpus: str, size: str, max_tokens: int, updates: int) -> Iterator[str]:
    directory = bench.work_directory / f"train-{size}"
    measure_commands(
        [
            BIN / "anchored-nmt",
            "prepare",
            *bench.build_input_flags(corpus),
            "--size",
            size,
            "--output",
            directory / "ours",
        ]
    )
    data = PreparedData(directory / "ours" / "data")
    _write_peer_data(data, directory / "peer")
    if bench.device == "cuda":
        max_tokens, updates = 4_000, 80
    common = [
        "--lr",
        5e-4,
        "--label-smoothing",
        0.1,
        "--no-save",
        "--disable-validation",
        "--num-workers",
        0,
        *bench.fairseq_device,
    ]
    peer_flags = [directory / "peer", "--task", "online_backtranslation", "--mono-langs", ",".join(data.languages)]
    peer_flags += ["--valid-lang-pairs", "-".join(data.languages), *build_transformer_flags(data.network), *common]
    peer_flags += ["--criterion", "label_smoothed_cross_entropy", "--optimizer", "adam", "--max-tokens", max_tokens]
    product_flags = [
        data.directory,
        "--user-dir",
        Path(fairseq_plugins.__file__).parent,
        "--task",
        "anchored_translation",
    ]
    product_flags += [
        "--arch",
        "anchored_transformer",
        "--criterion",
        "anchored_loss",
        "--optimizer",
        "fused_adam",
        "--update-freq",
        _BATCHES_PER_UPDATE,
        *common,
    ]
    product_flags += [
        "--shared-encoder-layers",
        data.network.encoder_layers,
        "--shared-decoder-layers",
        data.network.decoder_layers,
    ]
    # Early in a long plan the four steps have equal weights, as the peer's do.
    product_flags += ["--plan-updates", 10**6, "--copy-loss", "inf"]
    settings: dict[str, tuple[int, list[str], list[str]]] = {"one process, fp32": (1, ["--precision", "fp32"], [])}
    if bench.device == "cuda":
        settings["mixed precision"] = 1, ["--cuda-graphs"], ["--fp16"]
    else:  # We use bf16 here if the processor has it; the peer cannot.
        settings["a rank on each core"] = get_core_count(), [], []
    jobs = []
    for name, (rank_count, product_extra, peer_extra) in settings.items():
        jobs.append(job := _Job(rank_count, [*product_flags, *product_extra], [*peer_flags, *peer_extra], updates))
        yield bench.compare_with_peer(f"Training, {size}, {name}", job.run_product, job.run_peer, "tokens/s")
    best = max(jobs, key=lambda job: median(job.product_rates))
    product_rate, peer_rate = median(best.product_rates), max(median(job.peer_rates) for job in jobs)
    yield format_row(
        f"Training, {size}, each side's best",
        f"{product_rate:,.0f} tokens/s",
        f"{peer_rate:,.0f} tokens/s",
        f"{product_rate / peer_rate:.1f}x",
        "",
    )
    mixed = best is not jobs[0] and has_fast_bf16(torch.device(bench.device))
    peak = _measure_matmul_flops(bench.device, torch.bfloat16 if mixed else torch.float32) / 1e9
    rate = product_rate * best.operations_per_token / 1e9
    yield format_row(
        "Our share of the matrix rate in that", f"{rate:,.0f} of {peak:,.0f} GFLOP/s", "", f"{rate / peak:.0%}", ""
    )


class _Job:
    def __init__(self, rank_count: int, product_flags: list[object], peer_flags: list[object], updates: int) -> None:
        self._ranks, self._product_flags, self._peer_flags, self._updates = (
            rank_count,
            product_flags,
            peer_flags,
            updates,
        )
        self._batch_tokens = 0
        self.product_rates: list[float] = []
        self.peer_rates: list[float] = []
        self.operations_per_token = 0.0

    def run_peer(self) -> Measurement:
        measurement, totals = self._time_training(self._peer_flags, _PEER_WARM_UP)
        self.peer_rates.append(measurement.value)
        # Its --max-tokens bounds a padded batch. Ours is set to the peer's unpadded token count.
        self._batch_tokens = round(totals["tokens"] / totals["updates"] / _BATCHES_PER_UPDATE / self._ranks)
        return measurement

    def run_product(self) -> Measurement:
        measurement, totals = self._time_training(
            [*self._product_flags, "--max-tokens", self._batch_tokens], ROUND_UPDATES
        )
        self.operations_per_token = totals["operations"] / totals["counted_tokens"]
        self.product_rates.append(measurement.value)
        return measurement

    def _time_training(self, flags: list[object], warm_up: int) -> tuple[Measurement, dict[str, Any]]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            command = [
                sys.executable,
                Path(__file__).with_name("timed_train.py"),
                warm_up,
                *flags,
                "--save-dir",
                temporary_directory,
            ]
            command += ["--max-update", warm_up + self._updates, "--distributed-world-size", self._ranks]
            if self._ranks > 1:
                command += [
                    "--distributed-init-method",
                    f"file://{temporary_directory}/rendezvous",
                    "--distributed-no-spawn",
                ]
                command += ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp"]
            measurement = measure_commands(*([*command, "--distributed-rank", rank] for rank in range(self._ranks)))
        totals = json.loads(measurement.output.partition("TIMED ")[2].splitlines()[0])
        return replace(measurement, value=totals["tokens"] / totals["seconds"]), totals


def _write_peer_data(data: PreparedData, directory: Path) -> None:
    size, route = len(data.codec.vocabulary), data.method.routes[0]
    for form in route.source, route.target:
        binarise_rows(data.open_corpus("mono", form).sample_rows(10**9), directory / form.language / "train", size)
    # The peer's noise takes each of these symbols for a word, which is its quickest case.
    (directory / "dict.txt").write_text("".join(f"{token_id} 1\n" for token_id in range(4, size)))


def _measure_matmul_flops(device: str, dtype: torch.dtype) -> float:
    """Return the FLOP/s of a large matrix product on all cores."""
    matrix, rates = torch.randn(2048, 2048, device=device, dtype=dtype), []
    for _ in range(10):
        start_time = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        rates.append(2 * 2048**3 / (time.perf_counter() - start_time))
    return max(rates)
