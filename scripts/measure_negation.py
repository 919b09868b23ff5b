"""Count the negations that compare_pairs.py's runs keep and add, and write the table in docs/explanation/checks.md."""

import re
from pathlib import Path

from benchmarking.measure import Benchmark, write_lines
from benchmarking.quality import write_table
from compare_pairs import ALL_PAIRS, EXPERIMENTS, parse_arguments, train_experiment

from anchored_nmt import Translator
from anchored_nmt.fileio.files import read_lines

# These evaluate the output, and so are independent of the product's own lists.
NEGATORS = {
    "en": r"not|no|never|nothing|none|nobody|nowhere|neither|nor|without|cannot|\w+n['’]t",
    "de": r"nicht|nichts|kein\w*|nie|niemals|niemand\w*|nirgend\w*|weder|ohne|nein",
    "ru": r"не|нет|ни|нельзя|без|ник[тоаеуи]\w*|нич[тео]\w*|нигде",
}
# A corpus, its pairs, the target language, and any affixes declared to mean "not".
CASES = (
    ("news.en-de", 0, "en", ""),
    ("news.en-lg", ALL_PAIRS, "en", ""),
    ("news.en-tr", ALL_PAIRS, "en", ""),
    ("news.en-yo", ALL_PAIRS, "en", ""),
    ("news.en-lg", 0, "en", ""),
    ("news.en-lg", 0, "en", "te- ta- to- si- -ta-"),
    ("news.en-tr", 0, "en", ""),
    ("news.en-tr", 0, "en", "-me- -ma- -mi- -mı- -mu- -mü-"),
    ("news.en-de", 0, "de", ""),
    ("tatoeba.en-ru", 0, "ru", ""),
)
# Only for judging whether a doubt names the negative word: Luganda's negative prefixes and infix.
_LUGANDA_NEGATIVE = re.compile(r"“(?:t[aeo]|s?si|\w{1,4}t[ae])[^”]*”", re.IGNORECASE)


def _is_negative(text: str, language: str) -> bool:
    return bool(re.search(rf"\b(?:{NEGATORS[language]})\b", text, re.IGNORECASE))


def _format_fraction(flags: list[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%} of {len(flags):,}"


def measure_negation(bench: Benchmark, run: Path, corpus: str, target: str, affixes: str) -> list[str]:
    """Into English a line is negative if its reference is, and from English if its source is."""
    other = corpus.rpartition("-")[2]
    rows = [f"{other}\ten", *(f"{affix}\tnot" for affix in affixes.split())]
    sheet = write_lines(bench.work_directory / "affixes.tsv", rows) if affixes else None
    english, others = (list(read_lines(bench.get_text_path(corpus, f"test.{code}"))) for code in ("en", other))
    drafts = Translator.load(run, corrections=sheet).drafts(others if target == "en" else english, target)
    expected = [_is_negative(line, "en") for line in english]
    kept, added = (
        [_is_negative(draft.text, target) for draft, flag in zip(drafts, expected, strict=True) if flag == value]
        for value in (True, False)
    )
    is_flagged = [
        bool(_LUGANDA_NEGATIVE.search(" ".join(draft.doubts)))
        for draft, flag in zip(drafts, expected, strict=True)
        if flag
    ]
    return [
        _format_fraction(kept),
        _format_fraction(added),
        _format_fraction(list(map(max, kept, is_flagged))) if other == "lg" else "",
    ]


def main() -> None:
    bench, minutes, _ = parse_arguments(__doc__)
    table = []
    for corpus, pair_count, target, affixes in CASES:
        experiment = next(
            experiment
            for experiment in EXPERIMENTS
            if (experiment.corpus, experiment.pair_count) == (corpus, pair_count)
        )
        label = "Its pairs" if pair_count else f"`{affixes}` declared" if affixes else "No pairs"
        cells = measure_negation(bench, train_experiment(bench, minutes, experiment), corpus, target, affixes)
        table.append([f"`{corpus}`", target, label, *cells])
    write_table(
        "explanation/checks.md", ["Corpus", "Into", "Given", "Kept", "Added", "Kept, or doubted on the word"], table
    )


if __name__ == "__main__":
    main()
