"""Validating and reading the inputs of `pairs align` and `pairs mine`."""

from pathlib import Path
from typing import TYPE_CHECKING

from anchored_nmt.errors import AnchoredError

if TYPE_CHECKING:
    from anchored_nmt.pairs.bitext import Bitext


def read_input_bitext(
    texts: tuple[Path, Path],
    languages: tuple[str, str],
    dictionary: list[Path] | None,
    reverse_dictionary: list[Path] | None,
    fields: tuple[str, str] | None,
    corrections: Path | None,
    encoding: str,
    *,
    distinct: bool,
) -> "Bitext":
    if not (dictionary or reverse_dictionary):
        raise AnchoredError("finding pairs needs a --dictionary; `anchored-nmt dictionary list` shows some")
    for path in texts:
        if path.exists() and not path.is_file():  # Each is read twice.
            raise AnchoredError(f"{path}: a directory or a pipe; give a regular file")

    from anchored_nmt.alignment.eflomal import require_aligner
    from anchored_nmt.preparation.bitext import read_bitext
    from anchored_nmt.preparation.settings import Settings

    require_aligner("finding sentence pairs")
    settings = Settings(
        corpora=texts,
        langs=languages,
        dictionary=tuple(dictionary or ()),
        reverse_dictionary=tuple(reverse_dictionary or ()),
        fields=fields,
        corrections=corrections,
        encoding=encoding,
    )
    return read_bitext(settings, distinct=distinct)
