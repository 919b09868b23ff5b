"""Train the methods with equal updates for each network, and write a table in docs/explanation/methods.md."""

import argparse
import shlex
from pathlib import Path

from benchmarking import measure
from benchmarking.measure import Benchmark
from benchmarking.quality import train_run, translate_test_sets, write_table

from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.storage.model_directory import ModelDirectory

CORPORA = ("multi30k.en-fr", "tatoeba.en-ru")
ACP_UPDATES = 3_000  # Pretraining updates for each network.
_SMALL_BATCHES = "--", "--max-tokens", 400  # In so short a run, more updates are worth more than larger ones.
TABLES = {
    "baselines": (1_000, ("word-by-word", "unmt", "unmt-uwet", "unmt-swet", "unmt --pretrain mlm", "at")),
    "order": (2_000, ("at", "at --pretrain acp", "bi-view", "bi-view --pretrain acp")),
}


def _run_pretraining(run: Path, flags: list[object], updates: int) -> Path:
    """Run only the pretraining stage, which gets a fifth of --updates, and return its model directory."""
    options = [*flags, "--size", "tiny", "--pretrain", "acp", "--updates", 5 * updates, "--output", run]
    commands = measure.measure_commands([measure.BIN / "anchored-nmt", "prepare", *options, *_SMALL_BATCHES]).output
    program, *arguments = shlex.split(commands.splitlines()[0])
    measure.measure_commands([measure.BIN / program, *arguments])
    return run / "pretrained"


def measure_method(bench: Benchmark, corpus: str, method: str, updates: int) -> str:
    """Test BLEU from English and into it."""
    network_count = 2 if "bi-view" in method else 1  # A run's updates are for all its networks.
    run = bench.work_directory / f"{corpus} {method} {updates}".replace(" ", "_")
    name, _, pretraining = method.partition(" --pretrain ")
    flags = [*bench.build_input_flags(corpus), "--method", name, "--processes", 1]
    if pretraining == "acp":
        initial_flags = [
            "--init",
            _run_pretraining(run.with_name(f"{run.name}_acp"), flags, network_count * ACP_UPDATES),
        ]
    else:
        initial_flags = ["--size", "tiny", "--pretrain", pretraining or "none"]
    train_run(run, *flags, *initial_flags, "--updates", network_count * updates, *_SMALL_BATCHES)
    faults = ModelDirectory.open(run).faults
    scores = [
        "failed"
        if language in faults
        else f"{compute_bleu(output, references, '13a', lowercase=True):.1f}"
        if output
        else "-"
        for language, output, references in translate_test_sets(bench, corpus, run)
    ]
    return " / ".join(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a directory with corpora/ and dictionaries/, as docs/guides/development.md lists"
    )
    parser.add_argument("work", type=Path, help="a directory for the runs")
    parser.add_argument("--table", choices=TABLES, default="order")
    parser.add_argument("--updates", type=int, help="for each network; the default depends on --table")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    bench = Benchmark(arguments.data, arguments.work, arguments.device, repeats=1)
    default_updates, methods = TABLES[arguments.table]
    updates = arguments.updates or default_updates
    rows = [
        [f"`{method}`", *(measure_method(bench, corpus, method, updates) for corpus in CORPORA)] for method in methods
    ]
    write_table(
        "explanation/methods.md", [f"`--method`, {updates:,} updates a network", *CORPORA], rows, arguments.table
    )


if __name__ == "__main__":
    main()
