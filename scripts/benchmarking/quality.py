"""Training runs for the docs' tables, scoring them, and writing the tables."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from anchored_nmt import Translator
from anchored_nmt.fileio.files import read_lines
from benchmarking.measure import BIN, Benchmark, format_row

DOCS = Path(__file__).parents[2] / "docs"


def train_run(run: Path, *arguments: object) -> None:
    """A finished run is not trained again."""
    subprocess.run(list(map(str, [BIN / "anchored-nmt", "train", "--output", run, *arguments])), check=True)


def translate_test_sets(bench: Benchmark, corpus: str, run: Path) -> Iterator[tuple[str, list[str] | None, list[str]]]:
    """From English and then into it: the language, the run's translation if it serves that one, and the reference."""
    translator, other = Translator.load(run), corpus.rpartition("-")[2]
    for source, target in ("en", other), (other, "en"):
        lines, references = (list(read_lines(bench.get_text_path(corpus, f"test.{code}"))) for code in (source, target))
        yield target, translator.translate(lines, to=target) if target in translator.targets else None, references


def write_table(page: str, header: Sequence[str], rows: Sequence[Sequence[str]], name: str = "table") -> None:
    """Print the table, and put it between the page's marker of this `name` and the next end."""
    table = "\n".join([format_row(*header), "|---" * len(header) + "|", *(format_row(*cells) for cells in rows)])
    print(table)
    text = (DOCS / page).read_text("utf-8")
    (DOCS / page).write_text(re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{table}\n\2", text), "utf-8")
