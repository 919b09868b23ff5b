"""Time anchored-nmt and its peers in turn, and print their ratios. docs/reference/speed.md gives the method."""

import argparse
import math
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarking import counted, default_method, neighbours, preparation, training, translation
from benchmarking.measure import Benchmark

DEFAULT_JOBS = {
    "default-method": default_method.benchmark_default_method,
    "train-tiny": training.compare_tiny_size,
    "train-paper": training.compare_paper_size,
    "translate": translation.compare_translation,
    "prepare": preparation.compare_preparation,
    "scale": preparation.benchmark_scaling,
    "csls": neighbours.compare_csls,
    "csls-scale": neighbours.benchmark_scaling,
}
JOBS = DEFAULT_JOBS | {"thot": counted.compare_with_thot}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a directory with corpora/ and dictionaries/, as docs/guides/development.md lists"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(DEFAULT_JOBS))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keep prepared data and models here, and reuse them")
    parser.add_argument(
        "--thot-tuning", type=float, default=math.inf, metavar="SECONDS", help="for thot: cut its tuning short"
    )
    arguments = parser.parse_args()
    if "thot" in arguments.jobs and not find_spec("machine"):
        parser.error("the job thot needs sil-machine: pip install '.[thot]'")
    if not find_spec("fairseq.data.data_utils_fast"):
        parser.error("the peers need fairseq's C++ extensions; docs/guides/fairseq.md has the command to compile them")
    with tempfile.TemporaryDirectory() as temporary_directory:
        bench = Benchmark(
            arguments.data.absolute(),
            (arguments.work or Path(temporary_directory)).absolute(),
            arguments.device,
            arguments.repeats,
            arguments.thot_tuning,
        )
        bench.work_directory.mkdir(parents=True, exist_ok=True)
        print("| Job | anchored-nmt | Peer | Ratio (range) | Peak MB, ours / peer |\n|---|---|---|---|---|")
        for job in arguments.jobs:
            for row in JOBS[job](bench):
                print(row, flush=True)


if __name__ == "__main__":
    main()
