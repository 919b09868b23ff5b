"""Run the tests that need a GPU, and time a short training on it and on the CPU. It needs no data."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import torch

from anchored_nmt import AnchoredError, train
from anchored_nmt.demo import DICTIONARY, LANGUAGES, write_corpora
from anchored_nmt.model.devices import choose_device, has_fast_bf16

TESTS = Path(__file__).parents[1] / "tests"


def measure_throughput(directory: Path, method: str, device: str, minutes: float) -> str:
    run, corpora = directory / f"{method}-{device}", [directory / f"mono.{code}" for code in LANGUAGES]
    flags = {"method": method, "size": "small", "device": device, "processes": 1, "minutes": minutes}
    try:
        train(corpora, langs=LANGUAGES, dictionary=DICTIONARY, output=run, **flags)
    except AnchoredError as error:
        return f"failed: {error}"
    events = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    rates = [event["tokens_per_second"] for event in events if event["event"] == "progress"]
    return f"{median(rates):,.0f}" if rates else "too short to time"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1, help="for each of the four trainings")
    minutes = parser.parse_args().minutes
    try:
        device = choose_device("cuda")
    except AnchoredError as error:
        sys.exit(f"error: {error}")
    status = subprocess.run([sys.executable, "-m", "pytest", "--quiet", "-k", "cuda or gpu", TESTS]).returncode
    rows = ["| Method | GPU, tokens a second | CPU |", "|---|---|---|"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_corpora(Path(temporary_directory), line_count=20_000, test_count=1)
        for method in "bootstrap", "at":
            rates = [
                measure_throughput(Path(temporary_directory), method, device_name, minutes)
                for device_name in ("cuda", "cpu")
            ]
            rows.append(f"| {method} | {' | '.join(rates)} |")
    print(f"\n{torch.cuda.device_count()} x {torch.cuda.get_device_name(device)}, torch {torch.__version__}")
    print(f"Native bf16: {'yes' if has_fast_bf16(device) else 'no'}. The tests {'FAILED' if status else 'passed'}.\n")
    print("\n".join(rows))
    sys.exit(status or any("failed: " in row for row in rows))


if __name__ == "__main__":
    main()
