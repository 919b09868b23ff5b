"""anchored-nmt demo."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import Device, print_notice, unwind_on_sigterm, write_lines

_EXAMPLE_COUNT = 4


def demo(
    minutes: Annotated[float, typer.Option(metavar="N", min=0.2, help="Time for training.")] = 2,
    device: Device = "auto",
) -> None:
    """Train on a small synthetic pair, and compare the result with word-by-word translation."""
    from anchored_nmt import train
    from anchored_nmt.demo import DICTIONARY, LANGUAGES, write_corpora
    from anchored_nmt.evaluation.metrics import compute_bleu
    from anchored_nmt.fileio.files import read_lines
    from anchored_nmt.translator import Translator

    unwind_on_sigterm()
    target = LANGUAGES[1]
    print_notice(
        f"This pair is synthetic: toy English, and an invented language ({target}) with other word order and endings."
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_corpora(directory, line_count=6_000, test_count=300)
        corpora, run = [directory / f"mono.{code}" for code in LANGUAGES], directory / "run"
        translator = train(
            corpora, langs=LANGUAGES, dictionary=DICTIONARY, output=run, size="tiny", minutes=minutes, device=device
        )
        lines, references = (list(read_lines(directory / f"test.{code}")) for code in LANGUAGES)
        systems = {
            "word by word": Translator.load(run, engine="word-by-word").translate(lines, to=target),
            "anchored-nmt": translator.translate(lines, to=target),
        }
    for index in range(_EXAMPLE_COUNT):
        rows = {"source": lines, "reference": references} | systems
        write_lines(["", *(f"{name:>12}: {text[index]}" for name, text in rows.items())])
    write_lines(["", f"BLEU on {len(lines)} held-out sentences of the synthetic pair:"])
    write_lines(f"{name:>12}: {compute_bleu(text, references, '13a'):.1f}" for name, text in systems.items())
    print_notice("\nReal languages are far harder than this one. The README shows how to train on a real pair.")
