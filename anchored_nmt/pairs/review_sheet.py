"""Writing the sheet on which a speaker corrects drafts. `read_pair_file` reads it back."""

from collections.abc import Iterable
from pathlib import Path

from anchored_nmt.fileio.spreadsheet import Column, write_spreadsheet
from anchored_nmt.text.direction import is_right_to_left

_COLUMNS = Column("source", 45), Column("draft", 45), Column("correction", 45, direction_column=1), Column("doubts", 45)


def write_review_sheet(path: Path, rows: Iterable[tuple[str, str, str]]) -> None:
    """Each row is a source, its draft and the doubts."""
    write_spreadsheet(path, _COLUMNS, ((source, draft, "", doubts) for source, draft, doubts in rows), is_right_to_left)
