"""`--method gloss` against the Thot engine of sil-machine, on Luganda's sentence pairs and dictionary."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF

from anchored_nmt.fileio.files import read_lines
from benchmarking.measure import BIN, Benchmark, Command, Measurement, format_row, measure_commands, write_lines

_CORPUS = "news.en-lg"
_PEER = [sys.executable, "-X", "utf8", Path(__file__).with_name("peer_thot.py")]


def compare_with_thot(bench: Benchmark) -> Iterator[str]:
    model_path, peer_model_path = bench.work_directory / "thot" / "ours", bench.work_directory / "thot" / "peer"
    stdout_by_model: dict[Path, str] = {}

    def create_timer(model: Path, command: Command, source: Path | None = None) -> Callable[[], Measurement]:
        def run_once() -> Measurement:
            if not source:  # It trains, and must not resume the last repeat's work.
                shutil.rmtree(model, ignore_errors=True)
            result = measure_commands(command, stdin=source)
            stdout_by_model[model] = result.output
            return result

        return run_once

    yield bench.compare_with_peer(
        "Training on Luganda's pairs",
        create_timer(model_path, _build_train_command(bench, model_path)),
        create_timer(peer_model_path, _build_peer_train_command(bench, peer_model_path)),
        "s",
    )
    tuning = json.loads(stdout_by_model[peer_model_path])
    status = "cut short" if tuning["cut_short"] else "finished"
    yield format_row("Passes of Thot's tuning", "", f"{tuning['passes']}, {status}", "", "")

    source = write_lines(bench.work_directory / "thot" / "test.lg", read_lines(bench.get_text_path(_CORPUS, "test.lg")))
    references = list(read_lines(bench.get_text_path(_CORPUS, "test.en")))
    yield bench.compare_with_peer(
        f"Translating {len(references):,} lines into English",
        create_timer(model_path, [BIN / "anchored-nmt", "translate", model_path, "--to", "en"], source),
        create_timer(peer_model_path, [*_PEER, "translate", peer_model_path], source),
        "s",
    )
    outputs = [stdout_by_model[model].removesuffix("\n").split("\n") for model in (model_path, peer_model_path)]
    if any(len(output) != len(references) for output in outputs):
        raise ValueError(f"{len(outputs[0])} and {len(outputs[1])} lines were written for {len(references)}")
    for name, metric in ("BLEU", BLEU(lowercase=True)), ("chrF", CHRF(lowercase=True)):
        scores = (f"{metric.corpus_score(output, [references]).score:.1f}" for output in outputs)
        yield format_row(f"Lower-cased {name}", *scores, "", "")


def _build_train_command(bench: Benchmark, model: Path) -> Command:
    mono, pairs = (
        [bench.get_text_path(_CORPUS, f"{kind}.{code}") for code in ("en", "lg")] for kind in ("mono", "pairs")
    )
    gatitos = bench.data_directory / "dictionaries" / "gatitos"
    command = [BIN / "anchored-nmt", "train", *mono, "--langs", "en", "lg", "--parallel", *pairs]
    command += ["--dictionary", gatitos / "en_lg.tsv", "--reverse-dictionary", gatitos / "lg_en.tsv"]
    return [*command, "--method", "gloss", "--output", model]


def _build_peer_train_command(bench: Benchmark, model: Path) -> Command:
    """The dictionary goes in as key terms, which are further pairs. en_lg.tsv has the same entries, reversed."""
    entries = [line.split("\t") for line in read_lines(bench.data_directory / "dictionaries" / "gatitos" / "lg_en.tsv")]
    files = {f"pairs.{code}": read_lines(bench.get_text_path(_CORPUS, f"pairs.{code}")) for code in ("lg", "en")}
    files |= {"terms.lg": (entry[0] for entry in entries), "terms.en": (entry[1] for entry in entries)}
    paths = [write_lines(model.parent / name, lines) for name, lines in files.items()]
    return [*_PEER, "train", model, *paths, bench.thot_tuning]
