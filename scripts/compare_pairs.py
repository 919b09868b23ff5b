"""Train the default method on each real pair, and write the tables in docs/explanation/default-method.md."""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from benchmarking.measure import Benchmark, write_lines
from benchmarking.quality import train_run, write_table
from sacrebleu.metrics import CHRF

from anchored_nmt import Translator
from anchored_nmt.evaluation.metrics import choose_bleu_tokeniser, compute_bleu
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.storage.model_directory import ModelDirectory

ALL_PAIRS = 10**6


class Experiment(NamedTuple):
    corpus: str
    label: str
    dictionaries: str  # File paths. Those after "|" translate into the corpus's first language.
    pair_count: int = 0  # How many of its sentence pairs to train on.
    is_prose: bool = True
    other_domain: str | None = None  # A corpus whose `test` is translated too.


def _format_muse_paths(code: str) -> str:
    return f"muse/en-{code}.txt.gz | muse/{code}-en.txt.gz"


_GATITOS, _WIKTIONARY = "gatitos/en_lg.tsv | gatitos/lg_en.tsv", "wiktionary/en-yo.tsv.gz"
EXPERIMENTS = (
    Experiment("news.en-de", "MUSE", _format_muse_paths("de")),
    Experiment("news.en-de", "and 5,000 pairs", _format_muse_paths("de"), ALL_PAIRS),
    Experiment("news.en-lg", "GATITOS", _GATITOS),
    Experiment("news.en-lg", "and 500 pairs", _GATITOS, 500),
    Experiment("news.en-lg", "and 4,073 pairs", _GATITOS, ALL_PAIRS),
    Experiment("news.en-tr", "MUSE", "muse/en-tr.txt.gz"),
    Experiment("news.en-tr", "and 4,981 pairs", "muse/en-tr.txt.gz", ALL_PAIRS),
    Experiment("news.en-yo", "Wiktionary", _WIKTIONARY),
    Experiment("news.en-yo", "and 4,910 pairs", _WIKTIONARY, ALL_PAIRS),
    Experiment(
        "flickr.en-zh",
        "MUSE and CC-CEDICT",
        _format_muse_paths("zh") + " cedict/cedict_1_0_ts_utf-8_mdbg.txt.gz",
        is_prose=False,
    ),
    Experiment("tatoeba.en-ru", "MUSE", _format_muse_paths("ru"), is_prose=False),
    Experiment("multi30k.en-fr", "MUSE", _format_muse_paths("fr"), is_prose=False),
    Experiment("multi30k.en-de", "MUSE", _format_muse_paths("de"), is_prose=False, other_domain="news.en-de"),
    Experiment("mixed.en-hi", "GATITOS and MUSE", "gatitos/en_hi.tsv muse/en-hi.txt.gz"),
    Experiment("mixed.es-gn", "Apertium", "apertium/es-gn.tsv.gz"),
)


def train_experiment(bench: Benchmark, minutes: dict[bool, float], experiment: Experiment) -> Path:
    run = _get_run_directory(bench, minutes, experiment)
    train_run(
        run, *_build_flags(bench, experiment), "--minutes", minutes[experiment.is_prose], "--device", bench.device
    )
    return run


def _get_run_directory(bench: Benchmark, minutes: dict[bool, float], experiment: Experiment) -> Path:
    return bench.work_directory / f"{experiment.corpus}-{experiment.pair_count}-{minutes[experiment.is_prose]:g}"


def measure_experiment(bench: Benchmark, minutes: dict[bool, float], experiment: Experiment) -> list[list[str]]:
    """Return the table rows for one run. They are cached beside it, so that an interrupted script can resume."""
    run = _get_run_directory(bench, minutes, experiment)
    cache_path = run.with_name(f"{run.name}.json")
    if not cache_path.exists():
        train_experiment(bench, minutes, experiment)
        tests = [(experiment.corpus, experiment.label)] + [
            (corpus, f"The `{experiment.corpus}` run") for corpus in [experiment.other_domain] if corpus
        ]
        rows = [
            [f"`{corpus}`", label, f"{minutes[experiment.is_prose]:g}", *_score_engines(bench, corpus, run)]
            for corpus, label in tests
        ]
        cache_path.write_text(json.dumps(rows))
    return json.loads(cache_path.read_text())


def _build_flags(bench: Benchmark, experiment: Experiment) -> list[object]:
    codes, (forward, _, reverse) = (
        experiment.corpus.partition(".")[2].split("-"),
        experiment.dictionaries.partition("|"),
    )
    flags = [*(bench.get_text_path(experiment.corpus, f"mono.{code}") for code in codes), "--langs", *codes]
    for flag, files in ("--dictionary", forward), ("--reverse-dictionary", reverse):
        flags += [part for file in files.split() for part in (flag, bench.data_directory / "dictionaries" / file)]
    if experiment.pair_count:
        flags += [
            "--parallel",
            *(
                paths := [
                    bench.work_directory / f"{experiment.corpus}-{experiment.pair_count}.{code}" for code in codes
                ]
            ),
        ]
        for code, path in zip(codes, paths, strict=True):
            write_lines(
                path, islice(read_lines(bench.get_text_path(experiment.corpus, f"pairs.{code}")), experiment.pair_count)
            )
    return flags


def _score_engines(bench: Benchmark, corpus: str, run: Path) -> list[str]:
    """Return the scores of the word-by-word, phrase-based and default engines, and the default engine's name."""
    model_directory, directions = ModelDirectory.open(run), []
    translators = [
        Translator(model_directory, model_directory.load_codec(), engine=name)
        for name in ("word-by-word", "glosses", None)
    ]
    for source, target in model_directory.languages, model_directory.languages[::-1]:
        lines, references = (list(read_lines(bench.get_text_path(corpus, f"test.{code}"))) for code in (source, target))
        scores = [_format_scores(translator.translate(lines, target), references, target) for translator in translators]
        directions.append([*scores, translators[-1].get_engine_names(target)[0]])
    return [" / ".join(cells) for cells in zip(*directions, strict=True)]


def _format_scores(output: list[str], references: list[str], language: str) -> str:
    chrf = CHRF(lowercase=True).corpus_score(output, [references]).score
    bleu = compute_bleu(output, references, choose_bleu_tokeniser(references, language), lowercase=True)
    return f"{chrf:.1f} ({bleu:.1f})"


def _set_cpu_affinity(core_sets: Any) -> None:
    os.sched_setaffinity(0, core_sets.get())


def parse_arguments(description: str | None) -> tuple[Benchmark, dict[bool, float], int]:
    """Return the benchmark, the training minutes keyed by `is_prose`, and the number of concurrent runs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("work", type=Path, help="a directory for the runs")
    parser.add_argument("--minutes", type=float, default=10, help="for each run")
    parser.add_argument("--prose-minutes", type=float, help="overrides --minutes for the news and mixed corpora")
    parser.add_argument("--side-by-side", type=int, default=1, help="concurrent runs, which divide the cores")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    minutes = {False: arguments.minutes, True: arguments.prose_minutes or arguments.minutes}
    return Benchmark(arguments.data, arguments.work, arguments.device, repeats=1), minutes, arguments.side_by_side


def main() -> None:
    bench, minutes, worker_count = parse_arguments(__doc__)
    core_sets: Any = multiprocessing.Queue()
    for index in range(worker_count):
        core_sets.put(sorted(os.sched_getaffinity(0))[index::worker_count])
    with ProcessPoolExecutor(worker_count, initializer=_set_cpu_affinity, initargs=(core_sets,)) as pool:
        rows = [
            row for run_rows in pool.map(partial(measure_experiment, bench, minutes), EXPERIMENTS) for row in run_rows
        ]
    header = ["Corpus", "Given", "Minutes", "Word by word", "Glosses", "Default", "Its engine"]
    write_table("explanation/default-method.md", header, rows)


if __name__ == "__main__":
    main()
