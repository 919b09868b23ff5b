"""Exporting a model's translation memory as TSV or TMX."""

from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import format_row
from anchored_nmt.fileio.files import create_file
from anchored_nmt.pairs.tmx import serialise_tmx
from anchored_nmt.storage.model_directory import ModelDirectory


def format_memory_tsv(run: Path) -> list[str]:
    """Return a header line of the language codes, and one line for each sentence pair."""
    model_directory = ModelDirectory.open(run)
    return list(
        map(format_row, [model_directory.languages, *(entry.pair for entry in model_directory.memory.read_entries())])
    )


def export_memory(run: Path, output: Path) -> int:
    """Write the new file `output` in the format of its suffix, and return the number of sentence pairs."""
    if output.suffix.lower() not in (".tmx", ".tsv"):
        raise AnchoredError(f"{output}: cannot tell which format to write; end the name in .tmx or .tsv")
    if output.exists() or not output.parent.is_dir():
        raise AnchoredError(f"{output}: {'exists already' if output.exists() else 'no such directory'}; choose another")
    if output.suffix.lower() == ".tmx":
        model_directory = ModelDirectory.open(run)
        units = [(entry.pair, entry.target) for entry in model_directory.memory.read_entries()]
        content, pair_count = serialise_tmx(model_directory.languages, units), len(units)
    else:  # Without a byte order mark, Excel does not decode the text as UTF-8.
        lines = format_memory_tsv(run)
        content, pair_count = "".join(f"{line}\n" for line in lines).encode("utf-8-sig"), len(lines) - 1
    with create_file(output) as temporary_path:
        temporary_path.write_bytes(content)
    return pair_count
