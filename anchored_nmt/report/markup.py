"""Building HTML as element trees, so that text is always escaped."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence

import pycountry
from lxml.builder import E
from lxml.html import HtmlElement as Element
from matplotlib.figure import Figure

from anchored_nmt.analysis.pictures import render_figure
from anchored_nmt.text.codes import get_primary_code, split_subtags

_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def build_element(name: str, /, *children: Element | str, **attributes: str) -> Element:
    def replace_unprintable(text: str) -> str:
        return _UNPRINTABLE.sub(" ", text)

    content = (replace_unprintable(child) if isinstance(child, str) else child for child in children)
    return E(
        name,
        *content,
        {key.strip("_").replace("_", "-"): replace_unprintable(value) for key, value in attributes.items()},
    )


def build_table(header: Sequence[str], rows: Iterable[Sequence[Element | str]], **attributes: str) -> Element:
    """Each cell has a data-heading attribute, which a narrow page shows when it stacks the cells."""

    def build_cells(row: Sequence[Element | str]) -> Iterator[Element]:
        return (
            build_element("td", cell, dir="auto", data_heading=name) for name, cell in zip(header, row, strict=True)
        )

    head = build_element("tr", *(build_element("th", cell, scope="col") for cell in header))
    return build_element("table", head, *(build_element("tr", *build_cells(row)) for row in rows), **attributes)


def get_language_name(code: str) -> str:
    """Return the English name, plus `code` if that has a script or region. An unknown code is returned as is."""
    language = get_primary_code(code)
    record = pycountry.languages.get(alpha_2=language) or pycountry.languages.get(alpha_3=language)
    if not record:
        return code
    name = record.name.partition(" (")[0]
    return f"{name} ({code})" if split_subtags(code)[1:] else name


def build_image(figure: Figure, description: str) -> Element:
    return build_element(
        "img",
        src=f"data:image/svg+xml;base64,{base64.b64encode(render_figure(figure, 'svg')).decode()}",
        alt=description,
    )
