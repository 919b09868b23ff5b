"""The default method as users run it, on captions and on news: the command, the Python API and the server."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

from anchored_nmt import Translator
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.streaming import Simultaneous
from benchmarking.measure import BIN, Benchmark, format_row, measure_commands, time_call, write_lines
from benchmarking.serving import start_server
from benchmarking.translation import prepare_peer

_CORPORA = {"captions": "multi30k.en-fr", "news": "news.en-de"}
_UPDATES, _LATENCY_LINE_COUNT, _JOINED_LINE_COUNT = 320, 100, 10


def benchmark_default_method(bench: Benchmark) -> Iterator[str]:
    peer = [*prepare_peer(bench), "--beam", 4]
    for name, corpus in _CORPORA.items():
        directory, to = bench.work_directory / f"default-{name}", corpus.rpartition("-")[2]
        shutil.rmtree(directory, ignore_errors=True)
        yield from _benchmark_training(bench, name, corpus, directory)
        lines = list(read_lines(bench.get_text_path(corpus, "test.en")))
        one_line_path, all_lines_path = (
            write_lines(directory / "one.en", lines[:1]),
            write_lines(directory / "every.en", lines),
        )
        for method in "bootstrap", "gloss":
            command = [BIN / "anchored-nmt", "translate", directory / method, "--to", to, "--device", bench.device]
            engine = json.loads(measure_commands([*command, "--json"], stdin=one_line_path).output)["engine"]
            run_product, run_peer = (
                partial(measure_commands, command, stdin=one_line_path),
                partial(measure_commands, peer, stdin=one_line_path),
            )
            yield bench.compare_with_peer(f"{name}, {method} ({engine}): one line, command", run_product, run_peer, "s")
            measurement = measure_commands(command, stdin=all_lines_path)
            yield _format_row_without_peer(
                f"{name}, {method}: {len(lines):,} lines, command", f"{measurement.value:.1f} s", measurement.megabytes
            )
        yield from _benchmark_loaded_model(bench, name, directory / "bootstrap", to, lines)


def _benchmark_training(bench: Benchmark, name: str, corpus: str, directory: Path) -> Iterator[str]:
    def build_command(subcommand: str, method: str, *flags: object) -> list[object]:
        return [
            BIN / "anchored-nmt",
            subcommand,
            *bench.build_input_flags(corpus),
            "--method",
            method,
            "--output",
            directory / method,
            *flags,
        ]

    for job, arguments in (
        ("gloss: preparing, which is all its training", build_command("train", "gloss")),
        ("bootstrap: preparing", build_command("prepare", "bootstrap", "--updates", _UPDATES)),
        (f"bootstrap: {_UPDATES} updates and the trial", build_command("train", "bootstrap", "--updates", _UPDATES)),
    ):
        measurement = measure_commands(arguments)
        yield _format_row_without_peer(f"{name}, {job}", f"{measurement.value:.0f} s", measurement.megabytes)
    events = map(json.loads, read_lines(directory / "bootstrap" / "log.jsonl"))
    steady = [event for event in events if event["event"] == "progress"][1:]  # The first includes start-up time.
    rate, wait_fraction = (
        median(event["tokens_per_second"] for event in steady),
        mean(event["waiting"] for event in steady),
    )
    yield _format_row_without_peer(
        f"{name}, bootstrap: while training", f"{rate:,.0f} tokens/s, {wait_fraction:.1%} waiting for batches"
    )


def _benchmark_loaded_model(bench: Benchmark, name: str, model: Path, to: str, lines: list[str]) -> Iterator[str]:
    translate = partial(Translator.load(model, device=bench.device).translate, to=to)
    sample_lines = lines[:_LATENCY_LINE_COUNT]
    yield _format_row_without_peer(
        f"{name}, bootstrap: one line, Python", _measure_median_latency(lambda line: translate([line]), sample_lines)
    )
    yield _format_row_without_peer(
        f"{name}, bootstrap: {len(lines):,} lines, Python", f"{time_call(translate, lines):.1f} s"
    )
    with start_server(model, "--device", bench.device) as (client, _):
        yield _format_row_without_peer(
            f"{name}, bootstrap: one line, server",
            _measure_median_latency(partial(client.translate, source="en", target=to), sample_lines),
        )
    long_lines = [" ".join(lines[:_JOINED_LINE_COUNT])]
    translate_live = Simultaneous.load(model, to=to, k=3, device=bench.device).translate
    translate_live(sample_lines[-2:])
    streamed, offline = time_call(translate_live, long_lines), time_call(translate, long_lines)
    job = f"{name}, bootstrap: a line of {len(long_lines[0].split())} words, wait-3 against offline"
    yield format_row(
        job, f"{1000 * streamed:.0f} ms", f"{1000 * offline:.0f} ms", f"{streamed / offline:.1f}x as long", ""
    )


def _measure_median_latency(function: Callable[[str], object], lines: list[str]) -> str:
    return f"{1000 * median(time_call(function, line) for line in lines):.1f} ms"


def _format_row_without_peer(job: str, value: str, megabytes: float = 0) -> str:
    return format_row(job, value, "", "", f"{megabytes:,.0f}" if megabytes else "")
