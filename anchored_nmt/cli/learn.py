"""anchored-nmt learn, ask and memory: adaptation, active learning and the translation memory."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from anchored_nmt.cli import options
from anchored_nmt.errors import AnchoredError


def learn(
    context: Context,
    run: options.Model,
    output: Annotated[Path, Option(metavar="NEW", help="The new run's directory.")],
    pairs: Annotated[
        list[Path] | None,
        Option(metavar="SHEET", help="A corrected sheet, or sentence pairs: xlsx, CSV, TSV or TMX. Repeatable."),
    ] = None,
    parallel: Annotated[tuple[Path, Path] | None, Option(metavar="A B", help="Sentence pairs as two files.")] = None,
    corrections: options.Corrections = None,
    dictionary: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A dictionary from the run's first language. Repeatable.")
    ] = None,
    reverse_dictionary: options.ReverseDictionaries = None,
    fields: options.Fields = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Make a model that knows all that RUN does and more, with no training."""
    from anchored_nmt.api import learn
    from anchored_nmt.storage.model_directory import ModelDirectory

    options.unwind_on_sigterm()
    translator = learn(**context.params)  # Each parameter above is named for its keyword.
    options.print_done_notice(output, translator.targets[0], ModelDirectory.open(output).format_summary())


def ask(
    run: options.Model,
    file: Annotated[Path, Argument(metavar="FILE", help="Plain text of the kind that you need translated.")],
    to: options.Target,
    output: Annotated[Path, Option(metavar="SHEET", help="An .xlsx, .csv or .tsv to write.")],
    sentences: Annotated[int, Option(metavar="N", min=0, help="How many sentences to list.")] = 100,
    words: Annotated[int, Option(metavar="N", min=0, help="How many words to list.")] = 50,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write the sentences and words whose translation would help most, as a sheet for `learn`."""
    from anchored_nmt.adaptation.questions import build_question_rows
    from anchored_nmt.fileio.locks import reserve_output
    from anchored_nmt.fileio.spreadsheet import check_sheet_path
    from anchored_nmt.pairs.review_sheet import write_review_sheet
    from anchored_nmt.storage.model_directory import ModelDirectory

    check_sheet_path(output)
    with reserve_output(output):
        rows = build_question_rows(ModelDirectory.open(run), file, to, encoding, sentences, words)
        write_review_sheet(output, rows)
    options.print_notice(
        f"{output}: {len(rows):,} rows. Fill in any of their corrections, then give it to `learn --pairs`."
    )


def memory(
    run: options.Model,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A .tmx or .tsv to write. By default, TSV on stdout.")
    ] = None,
    forget: Annotated[
        str | None, Option(metavar="SENTENCE", help="Take back this sentence's translation instead. Needs --to.")
    ] = None,
    to: Annotated[str | None, Option(metavar="LANG", help="The language of the translation to take back.")] = None,
) -> None:
    """Export the corrected sentences and the sentence pairs that a model remembers, or take one back."""
    if forget is None and to is None:
        _export_memory(run, output)
    elif forget is None or to is None or output:
        raise AnchoredError("to take a translation back, give both --forget SENTENCE and --to LANG, and no --output")
    else:
        _forget_translation(run, forget, to)


def _forget_translation(run: Path, sentence: str, to: str) -> None:
    from anchored_nmt.storage.model_directory import ModelDirectory

    model_directory = ModelDirectory.open(run)
    target = model_directory.get_route(to).target.language
    if (translation := model_directory.memory.remove_translation(sentence, target)) is None:
        raise AnchoredError(
            f"{run}: remembers no translation of that sentence into {target}; `anchored-nmt memory {run}` lists them"
        )
    options.print_notice(f"Taken back: {translation}")
    first, *others = model_directory.memory.look_up_lines([sentence], target)[0]
    if first.translation and not others:
        options.print_notice(f"The memory also has this, which is used now: {first.translation}")


def _export_memory(run: Path, output: Path | None) -> None:
    from anchored_nmt.adaptation.memory_export import export_memory, format_memory_tsv

    if output:
        options.print_notice(f"{output}: {export_memory(run, output):,} sentence pairs.")
    else:
        options.write_lines(format_memory_tsv(run))
