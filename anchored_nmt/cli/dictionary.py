"""anchored-nmt dictionary convert, list and get."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import Encoding, Fields, Languages, print_notice, write_lines

app = typer.Typer(help="Convert, inspect, complete, apply and fetch dictionaries.", no_args_is_help=True)


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="A word list, a spreadsheet, or a dictionary program's export.")],
    languages: Languages,
    fields: Fields = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print a dictionary of any supported format as two-column TSV."""
    from anchored_nmt.fileio.cells import format_row
    from anchored_nmt.lexicon.formats import read_dictionary

    parsed = read_dictionary(file, languages, encoding, fields=fields)
    write_lines(map(format_row, parsed.pairs))
    print_notice(f"{file}: {parsed.format_summary()}")


@app.command("list")
def list_sources(
    languages: Annotated[
        tuple[str, str] | None, typer.Option("--langs", metavar="A B", help="Show only the sources for this pair.")
    ] = None,
) -> None:
    """List public dictionaries and their licences."""
    from anchored_nmt.lexicon.catalogue import sources

    matching = [source for source in sources().values() if not languages or source.get_url(languages)]
    for source in matching:
        availability = f"url: {source.get_url(languages)}" if languages else f"pairs: {' '.join(source.pairs.split())}"
        write_lines([f"{source.name}: {source.description}", f"  licence: {source.licence}", f"  {availability}"])
    if not matching:
        print_notice("The catalogue has nothing for this pair; leave out --langs to see all of it.")


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="A source from `dictionary list`.")],
    languages: Languages,
    output: Annotated[Path, typer.Option(metavar="DIRECTORY", help="Where to put the file.")] = Path(),
    sha256: Annotated[str | None, typer.Option(metavar="HEX", help="Refuse a file with another checksum.")] = None,
) -> None:
    """Download a public dictionary, check it, and print its path."""
    from anchored_nmt.lexicon.catalogue import fetch_dictionary, get_source

    source = get_source(name)
    print_notice(f"{source.description}. Licence: {source.licence}")
    download = fetch_dictionary(source, languages, output, sha256)
    print_notice(f"{download.dictionary.format_summary()}; SHA-256 {download.sha256}")
    write_lines([str(download.path)])
