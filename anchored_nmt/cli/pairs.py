"""anchored-nmt pairs align and mine."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import (
    Corrections,
    Encoding,
    Fields,
    Languages,
    ReverseDictionaries,
    print_notice,
    write_lines,
)
from anchored_nmt.jobs.pairs import read_input_bitext

app = typer.Typer(help="Make sentence pairs from a translated document, or from two corpora.", no_args_is_help=True)

FirstText = Annotated[Path, typer.Argument(metavar="TEXT_A", help="Text in A, a sentence or paragraph on each line.")]
SecondText = Annotated[Path, typer.Argument(metavar="TEXT_B", help="Text in B.")]
ForwardDictionaries = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A dictionary from A to B. May be repeated.")
]


@app.command()
def align(
    first: FirstText,
    second: SecondText,
    languages: Languages,
    dictionary: ForwardDictionaries = None,
    reverse_dictionary: ReverseDictionaries = None,
    fields: Fields = None,
    corrections: Corrections = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Pair the sentences of a document with those of its translation, and print them as TSV."""
    from anchored_nmt.pairs.aligning import align_sentences
    from anchored_nmt.pairs.files import format_pair_lines

    bitext = read_input_bitext(
        (first, second), languages, dictionary, reverse_dictionary, fields, corrections, encoding, distinct=False
    )
    beads, scores = align_sentences(bitext)
    write_lines(format_pair_lines(languages, bitext.get_text_pairs(beads), scores))
    unaligned = [
        f"{len(text) - sizes.sum():,} of {len(text):,} in {code}"
        for code, text, sizes in zip(languages, bitext.texts, beads.sizes, strict=True)
    ]
    print_notice(f"Pairs: {len(beads):,}. Sentences left out, having no translation: {' and '.join(unaligned)}.")
    if low_score_count := int((scores < 0).sum()):
        print_notice(f"Pairs to check, since their score is below 0: {low_score_count:,}.")
    if 2 * (scores > 0).sum() < min(map(len, bitext.texts)):
        print_notice(
            "Little of the text matches. If the files do not tell the same things in the same order, try `pairs mine`."
        )


@app.command()
def mine(
    first: FirstText,
    second: SecondText,
    languages: Languages,
    dictionary: ForwardDictionaries = None,
    reverse_dictionary: ReverseDictionaries = None,
    fields: Fields = None,
    corrections: Corrections = None,
    min_score: Annotated[
        float | None, typer.Option(metavar="N", help="The least score to print. By default, chosen from the corpora.")
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Find the sentences of two corpora that translate each other, and print them as TSV, best first."""
    from anchored_nmt.pairs import mining
    from anchored_nmt.pairs.files import format_pair_lines

    bitext = read_input_bitext(
        (first, second), languages, dictionary, reverse_dictionary, fields, corrections, encoding, distinct=True
    )
    mined = mining.mine_pairs(bitext)
    threshold = mined.cut_off if min_score is None else min_score
    count = mined.count_above(threshold)
    write_lines(format_pair_lines(languages, bitext.get_text_pairs(mined.beads[:count]), mined.margins[:count]))
    if count:
        print_notice(f"Pairs that score {threshold:.2f} or more: {count:,}. Some will be wrong, mostly near the end.")
    else:
        print_notice("No pair scores well enough. To see the best guesses, give a low --min-score, such as 0.")
