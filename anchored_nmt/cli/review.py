"""anchored-nmt review."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from anchored_nmt.cli import options


def review(
    run: options.Model,
    file: Annotated[Path, Argument(metavar="FILE", help="Text, or any document that `translate` reads.")],
    to: options.Target,
    output: Annotated[Path, Option(metavar="SHEET", help="An .xlsx, .csv or .tsv to write.")],
    engine: options.Engine = None,
    corrections: options.Corrections = None,
    device: options.Device = "auto",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write a sheet of drafts for a speaker to correct, with their doubts, worst first."""
    from anchored_nmt.fileio.locks import reserve_output
    from anchored_nmt.fileio.spreadsheet import check_sheet_path
    from anchored_nmt.jobs.review import build_review_rows, open_review_document
    from anchored_nmt.pairs.review_sheet import write_review_sheet

    check_sheet_path(output)
    with reserve_output(output):
        document = open_review_document(file, to, encoding)
        from anchored_nmt.translator import Translator

        translator = Translator.load(run, corrections=corrections, encoding=encoding, device=device, engine=engine)
        rows = build_review_rows(document, translator)
        write_review_sheet(output, rows)
    doubtful = sum(bool(doubts) for _, _, doubts in rows)
    options.print_notice(
        f"{output}: {len(rows):,} rows, {doubtful:,} with doubts. "
        "Fill in any of their corrections, or “ok” for a draft that is right; then give it to `learn --pairs`."
    )
