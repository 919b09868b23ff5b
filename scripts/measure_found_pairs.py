"""Measure `pairs mine` and `pairs align` on known pairs, and write the table in docs/guides/pairs.md."""

import argparse
import random
from pathlib import Path

from benchmarking.measure import BIN, Benchmark, measure_commands, write_lines
from benchmarking.quality import write_table

from anchored_nmt.fileio.files import read_lines
from anchored_nmt.lexicon.formats.collector import Pair, normalize_sentence
from anchored_nmt.pairs import read_pairs

# By the language beside English: its dictionary's name and file.
DICTIONARIES = {
    "lg": ("GATITOS", "gatitos/en_lg.tsv"),
    "yo": ("Wiktionary", "wiktionary/en-yo.tsv.gz"),
    "tr": ("MUSE", "muse/en-tr.txt.gz"),
    "de": ("MUSE", "muse/en-de.txt.gz"),
}
PLANTED_PAIR_COUNT = 1_000
MAX_LINES = 40_000  # Of each corpus, which is all of Luganda's two.
CORRUPTION_PROBABILITY = 0.1
Task = tuple[list[list[str]], list[Pair]]  # The two texts, and the gold pairs.


def read_sentences(bench: Benchmark, code: str, name: str) -> list[str]:
    return list(map(normalize_sentence, read_lines(bench.get_text_path(f"news.en-{code}", name))))


def build_mining_task(bench: Benchmark, code: str, pairs: list[Pair], rng: random.Random) -> Task:
    """Shuffle a sample of `pairs` into the two monolingual corpora."""
    pairs = rng.sample(pairs, PLANTED_PAIR_COUNT)
    texts = [
        read_sentences(bench, code, f"mono.{language}")[:MAX_LINES] + [pair[language_index] for pair in pairs]
        for language_index, language in enumerate(("en", code))
    ]
    for text in texts:
        rng.shuffle(text)
    return texts, pairs


def build_alignment_task(pairs: list[Pair], rng: random.Random) -> Task:
    """Drop a tenth of the lines on one side, or join them to the next without their final punctuation."""
    texts: list[list[str]] = [[], []]
    gold_pairs, remaining_pairs = [], pairs[::-1]
    while remaining_pairs:
        parts, language_index = [[sentence] for sentence in remaining_pairs.pop()], rng.randrange(2)
        corruption = rng.choice(["drop", "join"]) if rng.random() < CORRUPTION_PROBABILITY else None
        if corruption == "drop":
            parts[language_index] = []
        elif corruption == "join" and remaining_pairs:
            following = remaining_pairs.pop()
            parts[language_index] = [f"{parts[language_index][0].rstrip('.!?')} {following[language_index]}"]
            parts[1 - language_index].append(following[1 - language_index])
        for text, part in zip(texts, parts, strict=True):
            text += part
        if all(parts):
            gold_pairs.append((normalize_sentence(" ".join(parts[0])), normalize_sentence(" ".join(parts[1]))))
    return texts, gold_pairs


def merge_split_pairs(predicted_pairs: list[Pair], gold_pairs: set[Pair]) -> list[Pair]:
    """Merge consecutive `predicted_pairs` that together equal one of `gold_pairs`, which may have several sentences."""
    pairs, start = [], 0
    while start < len(predicted_pairs):
        spans = [predicted_pairs[start : start + size] for size in range(1, 6)]
        joined = [(" ".join(left for left, _ in span), " ".join(right for _, right in span)) for span in spans]
        best = next((index for index, pair in enumerate(joined) if pair in gold_pairs), 0)
        pairs.append(joined[best])
        start += len(spans[best])
    return pairs


def measure_task(bench: Benchmark, command: str, code: str, task: Task) -> list[str]:
    (texts, gold_pairs), codes, (name, dictionary) = task, ("en", code), DICTIONARIES[code]
    paths = [bench.work_directory / f"{command}.en-{code}.{suffix}" for suffix in (*codes, "tsv")]
    for path, text in zip(paths, texts, strict=False):
        write_lines(path, text)
    flags = ["--langs", *codes, "--dictionary", bench.data_directory / "dictionaries" / dictionary]
    measurement = measure_commands([BIN / "anchored-nmt", "pairs", command, *paths[:2], *flags])
    paths[2].write_text(measurement.output, "utf-8")
    predicted_pairs = read_pairs(paths[2], codes)
    distinct = set(merge_split_pairs(predicted_pairs, set(gold_pairs)) if command == "align" else predicted_pairs)
    correct_count, gold_count = len(distinct & set(gold_pairs)), len(set(gold_pairs))
    scores = correct_count / len(distinct), correct_count / gold_count, 2 * correct_count / (len(distinct) + gold_count)
    sizes = " / ".join(f"{len(text):,}" for text in texts)
    cells = [f"`{command}`", f"`news.en-{code}`, {name}", sizes, *(f"{score:.3f}" for score in scores)]
    return [*cells, f"{measurement.value:.0f}", f"{measurement.megabytes:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of real data that docs/guides/development.md lists")
    parser.add_argument("work", type=Path, help="a directory for the texts and the pairs found")
    parser.add_argument("--languages", nargs="+", choices=DICTIONARIES, default=["lg", "tr"])
    arguments = parser.parse_args()
    bench, rows = Benchmark(arguments.data, arguments.work, "cpu", repeats=1), []
    for code in arguments.languages:
        pairs = list(
            zip(read_sentences(bench, code, "valid.en"), read_sentences(bench, code, f"valid.{code}"), strict=True)
        )
        rows.append(measure_task(bench, "align", code, build_alignment_task(pairs, random.Random(1))))
        rows.append(measure_task(bench, "mine", code, build_mining_task(bench, code, pairs, random.Random(1))))
    header = ["Command", "Corpus", "Lines", "Precision", "Recall", "F1", "Seconds", "MB"]
    write_table("pairs.md", header, sorted(rows))


if __name__ == "__main__":
    main()
