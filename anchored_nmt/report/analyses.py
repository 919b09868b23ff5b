"""The report's analysis sections: neighbours, precision and encoder similarity."""

from collections.abc import Iterator
from pathlib import Path

from anchored_nmt.analysis.pictures import draw
from anchored_nmt.analysis.precision import precision
from anchored_nmt.analysis.projection import project
from anchored_nmt.analysis.similarity import similarity
from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.errors import AnchoredError
from anchored_nmt.report.markup import Element, build_element, build_image, build_table
from anchored_nmt.training.prepared_data import PreparedData

_MAX_PAIR_COUNT = 2_000


def render_analyses(run: Path, data: PreparedData) -> Iterator[Element]:
    spaces, texts = Spaces.of_run(run), [data.read_text("valid", code)[:_MAX_PAIR_COUNT] for code in data.languages]
    sections = {
        "Words outside the dictionary": _render_neighbours(spaces),
        "Precision on held-out entries": _render_precision(spaces),
        "Encoder states of parallel sentences": _render_similarity(run, list(zip(*texts, strict=True))),
    }
    for title, content in sections.items():
        yield build_element("h2", title)
        try:
            yield from content
        except AnchoredError as error:
            yield build_element("p", f"Not shown: {error}.")


def _render_neighbours(spaces: Spaces) -> Iterator[Element]:
    projection = project(spaces)
    yield build_image(draw(projection), f"The nearest neighbours of {', '.join(projection.words)}")


def _render_precision(spaces: Spaces) -> Iterator[Element]:
    if not spaces.held_out:
        raise AnchoredError("this needs a run trained with --hold-out")
    result = precision(spaces)
    yield build_table(result.rows[0], result.rows[1:])
    yield build_element(
        "p", f"{result.word_count:,} headwords were scored, which is {result.coverage:.0%} of those held out."
    )


def _render_similarity(run: Path, pairs: list[tuple[str, str]]) -> Iterator[Element]:
    if not pairs:
        raise AnchoredError("this needs a run trained with --valid")
    layers = similarity(run, pairs)
    yield build_element(
        "p", "Mean cosine of max-pooled states. The wider the gap, the more the two languages share a space."
    )
    yield build_table(["Layer", "Parallel", "Mismatched"], [layer.cells for layer in layers])
