"""Running commands for their time and memory, and comparing two of them."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from anchored_nmt.workers import get_core_count

BIN = Path(sys.executable).parent
Command = Sequence[object]


@dataclass(frozen=True)
class Measurement:
    value: float  # Seconds, unless replaced by a rate.
    megabytes: float  # Peak resident memory, summed over all processes.
    output: str


def measure_commands(*commands: Command, stdin: Path | None = None) -> Measurement:
    """Run `commands` concurrently, dividing the cores between them."""
    environment = os.environ | {
        "OMP_NUM_THREADS": str(max(1, get_core_count() // len(commands))),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        (stdin or Path(os.devnull)).open() as source,
    ):
        start_time, peak, poll_count = time.perf_counter(), 0, 0
        processes = [
            psutil.Popen(list(map(str, command)), stdin=source, stdout=output, stderr=errors, env=environment)
            for command in commands
        ]
        while None in (statuses := [process.poll() for process in processes]) and not any(statuses):
            if poll_count % 10 == 0:
                with suppress(psutil.Error):
                    descendants = psutil.Process().children(recursive=True)
                    peak = max(peak, sum(child.memory_info().rss for child in descendants))
            poll_count += 1
            time.sleep(0.02)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        if any(statuses):
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
            errors.seek(0)
            sys.stderr.buffer.write(errors.read()[-3000:])
            raise subprocess.CalledProcessError(1, str(commands[0]))
        return Measurement(seconds, peak / 2**20, output.read().decode())


@dataclass(frozen=True)
class Benchmark:
    data_directory: Path
    work_directory: Path
    device: str
    repeats: int
    thot_tuning: float = math.inf  # Seconds.

    @property
    def fairseq_device(self) -> list[str]:
        return ["--cpu"] if self.device == "cpu" else []

    def build_input_flags(self, corpus: str, directory: Path | None = None) -> list[object]:
        """Return the input flags for a `corpus` such as multi30k.en-fr, or for that pair's text in `directory`."""
        other, muse = corpus.rpartition("-")[2], self.data_directory / "dictionaries" / "muse"
        texts = [
            directory / f"mono.{code}" if directory else self.get_text_path(corpus, f"mono.{code}")
            for code in ("en", other)
        ]
        dictionaries = [
            "--dictionary",
            muse / f"en-{other}.txt.gz",
            "--reverse-dictionary",
            muse / f"{other}-en.txt.gz",
        ]
        return [*texts, "--langs", "en", other, *dictionaries, "--method", "at", "--device", self.device]

    def get_text_path(self, corpus: str, name: str) -> Path:
        return self.data_directory / "corpora" / corpus / f"{name}.gz"

    def compare_with_peer(
        self, job: str, run_product: Callable[[], Measurement], run_peer: Callable[[], Measurement], unit: str
    ) -> str:
        """Return a table row. The runs are interleaved, so that a change in machine load affects both."""
        peer_results, product_results = zip(*((run_peer(), run_product()) for _ in range(self.repeats)), strict=True)
        ratios = [
            b.value / a.value if unit == "s" else a.value / b.value
            for a, b in zip(product_results, peer_results, strict=True)
        ]
        values = [
            f"{median(result.value for result in results):,.{1 if unit == 's' else 0}f} {unit}"
            for results in (product_results, peer_results)
        ]
        memory = " / ".join(
            f"{max(result.megabytes for result in results):,.0f}" for results in (product_results, peer_results)
        )
        return format_row(job, *values, f"{median(ratios):.1f}x ({min(ratios):.1f}-{max(ratios):.1f})", memory)


def time_call(function: Callable[..., object], argument: object) -> float:
    start_time = time.perf_counter()
    function(argument)
    return time.perf_counter() - start_time


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
