"""Train four methods on English and Russian, and write the table and pictures in docs/guides/analysis.md."""

import argparse
from pathlib import Path

from benchmarking.measure import Benchmark
from benchmarking.quality import DOCS, train_run, write_table

from anchored_nmt.analysis.pictures import draw, save
from anchored_nmt.analysis.precision import precision
from anchored_nmt.analysis.projection import project
from anchored_nmt.analysis.similarity import similarity
from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.preparation.sample import read_aligned_pairs

CORPUS = "tatoeba.en-ru"
METHODS = ("unmt", "unmt-swet", "at", "bi-view")


def measure_method(bench: Benchmark, method: str, updates: int) -> list[str]:
    run = bench.work_directory / f"{CORPUS}_{method}_{updates}_held-out"
    flags = ["--method", method, "--size", "tiny", "--processes", 1, "--updates", updates, "--hold-out", 300]
    train_run(run, *bench.build_input_flags(CORPUS), *flags, "--", "--max-tokens", 400)
    spaces = Spaces.of_run(run)
    save(draw(project(spaces)), DOCS / "pictures" / f"{method}.svg")
    result = precision(spaces)
    layers = similarity(
        run,
        read_aligned_pairs((bench.get_text_path(CORPUS, "test.en"), bench.get_text_path(CORPUS, "test.ru")), "utf-8"),
    )
    return [
        f"`{method}`",
        *(
            " / ".join(f"{100 * fraction:.1f}" for fraction in precisions.values())
            for precisions in (result.csls, result.cosine)
        ),
        str(result.word_count),
        *(f"{layer.parallel:.3f} ({layer.mismatched:.3f})" for layer in layers),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("work", type=Path, help="a directory for the runs")
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    bench = Benchmark(arguments.data, arguments.work, arguments.device, repeats=1)
    header = ["`--method`", "CSLS P@1 / 5 / 10", "Cosine P@1 / 5 / 10", "Words", "Embeddings", "Layer 1", "Layer 2"]
    write_table("analysis.md", header, [measure_method(bench, method, arguments.updates) for method in METHODS])


if __name__ == "__main__":
    main()
