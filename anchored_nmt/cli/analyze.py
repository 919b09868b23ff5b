"""anchored-nmt analyze."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anchored_nmt.cli.options import Device, Encoding, Json, print_notice, write_lines, write_table
from anchored_nmt.errors import AnchoredError
from anchored_nmt.storage.schema import serialize

if TYPE_CHECKING:
    from anchored_nmt.analysis.spaces import Spaces

app = typer.Typer(help="Analyse word vectors, encoder states and lag.", no_args_is_help=True)

Run = Annotated[Path | None, typer.Argument(metavar="[RUN]", help="A run, in place of --vectors.")]
Vectors = Annotated[
    tuple[Path, Path] | None, typer.Option(metavar="A.vec B.vec", help="Two languages' word vectors, in one space.")
]
VectorLanguages = Annotated[
    tuple[str, str] | None, typer.Option("--langs", metavar="A B", help="The languages of the --vectors.")
]
To = Annotated[str | None, typer.Option(metavar="LANG", help="For a run: the target language. By default, its second.")]
MaxWords = Annotated[int | None, typer.Option(metavar="N", min=1, help="Use only each language's commonest words.")]


def _load_spaces(
    run: Run, vectors: Vectors, languages: VectorLanguages, to: To, max_words: MaxWords, encoding: str
) -> "Spaces":
    from anchored_nmt.analysis.spaces import DEFAULT_LANGUAGES, Spaces

    if vectors and not run and not to:
        return Spaces.of_files(*vectors, languages or DEFAULT_LANGUAGES, max_words, encoding)
    if run and not vectors and not languages:
        return Spaces.of_run(run, to, max_words)
    raise AnchoredError("give either a RUN, which takes --to, or --vectors A.vec B.vec, which take --langs")


@app.command()
def precision(
    run: Run = None,
    vectors: Vectors = None,
    dictionary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The test pairs. By default, a run's held-out entries.")
    ] = None,
    languages: VectorLanguages = None,
    to: To = None,
    max_words: MaxWords = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Precision at 1, 5 and 10 of a test dictionary, by CSLS and by cosine."""
    from anchored_nmt.analysis.precision import precision
    from anchored_nmt.analysis.spaces import DEFAULT_LANGUAGES
    from anchored_nmt.lexicon.formats import read_dictionary

    if vectors and not dictionary:
        raise AnchoredError("--vectors needs --dictionary, with the pairs to test")
    # Vectors are slow to read, so validate the dictionary first.
    test_pairs = (
        read_dictionary(dictionary, languages or DEFAULT_LANGUAGES, encoding).pairs if dictionary and vectors else None
    )
    spaces = _load_spaces(run, vectors, languages, to, max_words, encoding)
    if dictionary and run:
        test_pairs = read_dictionary(dictionary, spaces.languages, encoding).pairs
    result = precision(spaces, test_pairs)
    if result.excluded_count:
        print_notice(
            f"Left out {result.excluded_count:,} headwords, since the run was trained with their translations."
        )
    if as_json:
        write_lines([json.dumps(serialize(result))])
        return
    write_table(result.rows)
    write_lines([f"Coverage: {result.coverage:.1%} of the headwords ({result.word_count:,}) could be scored."])


@app.command()
def similarity(
    run: Annotated[Path, typer.Argument(metavar="RUN")],
    parallel: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="A B", help="Sentence pairs, in the order of its --langs. By default, its --valid."),
    ] = None,
    to: To = None,
    device: Device = "auto",
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Cosine of the max-pooled encoder states of parallel sentences by layer, beside that of mismatched ones."""
    from anchored_nmt.analysis.similarity import find_validation_files, similarity
    from anchored_nmt.preparation.sample import read_aligned_pairs

    pairs = (
        read_aligned_pairs(parallel, encoding) if parallel else read_aligned_pairs(find_validation_files(run), "utf-8")
    )
    layers = similarity(run, pairs, to, device)
    if as_json:
        write_lines([json.dumps({"layers": serialize(layers)})])
        return
    write_table([["Layer", "Parallel", "Mismatched"], *(layer.cells for layer in layers)])


@app.command()
def plot(
    run: Run = None,
    vectors: Vectors = None,
    word: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A word to show; may be repeated. By default, 12 outside the dictionary."),
    ] = None,
    dictionary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Show no headword of this dictionary.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="An .svg, .png or .pdf.")] = Path("neighbours.svg"),
    languages: VectorLanguages = None,
    to: To = None,
    max_words: MaxWords = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Draw words outside the dictionary beside their nearest neighbours in the other language."""
    from anchored_nmt.analysis.pictures import check_path, draw, save
    from anchored_nmt.analysis.projection import project
    from anchored_nmt.lexicon.formats import read_dictionary

    check_path(output)
    spaces = _load_spaces(run, vectors, languages, to, max_words, encoding)
    if dictionary:
        spaces = spaces.add_training_pairs(read_dictionary(dictionary, spaces.languages, encoding).pairs)
    save(draw(project(spaces, word or ())), output)
    write_lines([str(output)])


@app.command()
def induce(
    run: Run = None,
    vectors: Vectors = None,
    rotate: Annotated[
        bool, typer.Option("--map", help="First map one space onto the other, with no dictionary.")
    ] = False,
    languages: VectorLanguages = None,
    to: To = None,
    max_words: MaxWords = 30_000,
    encoding: Encoding = "utf-8",
) -> None:
    """Print the words that are each other's nearest by CSLS, as a dictionary that `train` accepts."""
    from anchored_nmt.analysis.induction import induce
    from anchored_nmt.fileio.cells import format_row

    pairs = induce(_load_spaces(run, vectors, languages, to, max_words, encoding), rotate)
    write_lines(map(format_row, pairs))
    print_notice(f"{len(pairs):,} pairs induced, commonest first.")
