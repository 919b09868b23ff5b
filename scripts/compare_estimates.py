"""Fit quality estimators on WMT20's labels, score its test sets, and write the table in docs/guides/quality.md."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from benchmarking.measure import BIN, measure_commands
from benchmarking.quality import write_table

from anchored_nmt.fileio.files import read_lines

DATASETS = ("wmt20.en-de", "wmt20.en-zh")
MODELS = {"Default": [], "`--encoder FacebookAI/xlm-roberta-base`": ["--encoder", "FacebookAI/xlm-roberta-base"]}


def measure_estimator(directory: Path, flags: list[str], device: str) -> str:
    def build_input_flags(split: str) -> list[object]:
        return [
            "--source",
            directory / f"{split}.src.gz",
            "--translation",
            directory / f"{split}.mt.gz",
            "--device",
            device,
        ]

    with tempfile.TemporaryDirectory() as temporary_directory:
        command, model = [BIN / "anchored-nmt", "quality"], Path(temporary_directory) / "model"
        fit = measure_commands(
            [
                *command,
                "fit",
                *build_input_flags("train"),
                "--labels",
                directory / "train.hter.gz",
                "--output",
                model,
                *flags,
            ]
        )
        scoring = measure_commands([*command, "score", model, *build_input_flags("test")])
    pearson = np.corrcoef(np.array([scoring.output.split(), list(read_lines(directory / "test.hter.gz"))], float))[0, 1]
    return f"**{pearson:.3f}** ({fit.value:.0f} s, {fit.megabytes:,.0f} MB; {scoring.value:.0f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    rows = [
        [
            name,
            *(measure_estimator(arguments.data / "quality" / dataset, flags, arguments.device) for dataset in DATASETS),
        ]
        for name, flags in MODELS.items()
    ]
    write_table("quality.md", ["Model", *(f"`{name}`" for name in DATASETS)], rows)


if __name__ == "__main__":
    main()
