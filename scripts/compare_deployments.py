"""Export and distil a Multi30k en-fr run, and write the scores and times in docs/guides/deployment.md."""

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from benchmarking.measure import BIN, Benchmark, measure_commands, time_call
from benchmarking.quality import write_table

from anchored_nmt import Translator
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.model.devices import tune_process

CORPUS, LONG_LINE_COUNT = "multi30k.en-fr", 50
COMMANDS = {
    "ctranslate2": ["export", "--format", "ctranslate2"],
    "int8": ["export", "--format", "ctranslate2", "--int8"],
    "huggingface": ["export", "--format", "huggingface"],
    "student": ["distill"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("run", type=Path, help=f"a finished run on {CORPUS}")
    parser.add_argument("work", type=Path, help="a directory for the exports and the student, which are reused")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    bench = Benchmark(arguments.data, arguments.work, arguments.device, repeats=3)
    for name, command in COMMANDS.items():
        if not (bench.work_directory / name).exists():
            measure_commands(
                [BIN / "anchored-nmt", *command, arguments.run, "--to", "fr", "--output", bench.work_directory / name]
            )
    tune_process()
    load, student = partial(Translator.load, device=bench.device), bench.work_directory / "student"
    models = {
        "The run, beam 4": (load(arguments.run), 4),
        "The run, greedy": (load(arguments.run), 1),
        "CTranslate2, beam 4": (load(bench.work_directory / "ctranslate2"), 4),
        "CTranslate2, greedy": (load(bench.work_directory / "ctranslate2"), 1),
        "CTranslate2 int8, beam 4": (load(bench.work_directory / "int8"), 4),
        "CTranslate2 int8, greedy": (load(bench.work_directory / "int8"), 1),
        "Hugging Face, greedy": (load(bench.work_directory / "huggingface"), 1),
        "Student": (load(student), 1),
        "Student, `--iterations 1`": (load(student, iterations=1), 1),
        "Student, `--rescore`": (load(student, rescore=True), 4),
    }
    calls = {name: partial(model.translate, to="fr", beam=beam) for name, (model, beam) in models.items()}
    source, references = (list(read_lines(bench.get_text_path(CORPUS, f"test.{code}"))) for code in ("en", "fr"))
    outputs = {name: call(source) for name, call in calls.items()}
    # The timings are interleaved, so that a change in machine load affects every model.
    longest = sorted(source, key=lambda line: len(line.split()))[-LONG_LINE_COUNT:]
    jobs = [[line] for line in longest] * bench.repeats, [source] * bench.repeats
    line_times, batch_times = (
        list(map(median, zip(*([time_call(call, lines) for call in calls.values()] for lines in job), strict=True)))
        for job in jobs
    )
    rows = [
        [
            name,
            f"{compute_bleu(output, references, '13a', lowercase=True):.1f}",
            f"{sum(map(str.__eq__, output, outputs['The run, greedy'])):,}",
            f"{1000 * line_time:.1f} ms ({line_times[0] / line_time:.1f}x)",
            f"{batch_time:.2f} s ({batch_times[0] / batch_time:.1f}x)",
        ]
        for (name, output), line_time, batch_time in zip(outputs.items(), line_times, batch_times, strict=True)
    ]
    write_table("deployment.md", ["Model", "BLEU", "Lines as greedy", "One long sentence", "All lines"], rows)


if __name__ == "__main__":
    main()
