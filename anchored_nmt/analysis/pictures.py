"""Plotting a projection, and saving figures with fonts that cover their scripts."""

import io
import unicodedata
import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font, ttfFontProperty
from matplotlib.text import Text

from anchored_nmt.analysis.projection import Projection
from anchored_nmt.analysis.spaces import DEFAULT_LANGUAGES
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.generated_files import check_replaceable, write_with_checksum

FORMATS = ("svg", "png", "pdf")
BLUE, ORANGE, GREY = "#1f5fa8", "#b4500a", "#b8b8b8"
_FONT_SIZE = 11
_LABEL_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])


def draw(projection: Projection) -> Figure:
    word_count, labels = len(projection.words), projection.words + projection.neighbours
    size = np.array([1.4, 1]) * 72 * max(4, 0.95 * len(labels) ** 0.5)  # In points, which are also the axes' units.
    points = projection.points - projection.points.min(0)
    points = size * (0.09 + 0.82 * points / np.maximum(points.max(0), 1e-9))
    figure = Figure(tuple(size / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
    axes.set_axis_off()
    for (word, rank), other in np.ndenumerate(projection.links):
        colour = BLUE if projection.is_held_out_link[word, rank] else GREY
        axes.plot(*points[[word, other]].T, color=colour, linewidth=0.6 if rank else 1.8, zorder=1)
    source, target = ("source", "target") if projection.languages == DEFAULT_LANGUAGES else projection.languages
    axes.scatter(points[:word_count, 0], points[:word_count, 1], 30, BLUE, label=f"{source} word")
    axes.scatter(
        points[word_count:, 0],
        points[word_count:, 1],
        24,
        ORANGE,
        marker="s",
        label=f"{target} neighbour (thick line: nearest)",
    )
    if projection.is_held_out_link.any():
        axes.plot([], [], color=BLUE, label="held-out translation")
    axes.legend(loc="lower center", ncols=3, frameon=False, fontsize=9)
    for index, (label, (x, y)) in enumerate(
        zip(labels, _compute_label_centres(points, labels, projection.links), strict=True)
    ):
        colour, weight = (BLUE, "bold") if index < word_count else (ORANGE, "normal")
        axes.text(x, y, label, color=colour, weight=weight, size=_FONT_SIZE, ha="center", va="center", parse_math=False)
    return figure


def _compute_label_centres(points: np.ndarray, labels: list[str], links: np.ndarray) -> np.ndarray:
    """Position each label beside its point so as to minimise overlap with points, lines and other labels."""
    widths = [
        sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.7 for character in label) for label in labels
    ]
    half_sizes = np.c_[widths, np.full(len(labels), 1.2)] * _FONT_SIZE / 2
    line_points = np.linspace(points[: len(links), None], points[links], 16).reshape(-1, 2)
    centres, sizes = (
        np.r_[points, points, line_points],
        np.r_[half_sizes, np.full_like(half_sizes, 3), np.zeros_like(line_points)],
    )
    weights = np.where(sizes[:, 0], 1, 0.1)
    for index in 3 * list(range(len(labels))):
        candidates = (
            points[index]
            + np.r_[_LABEL_DIRECTIONS * (half_sizes[index] + 4), _LABEL_DIRECTIONS * (half_sizes[index] + 12)]
        )
        overlaps = np.maximum(0, half_sizes[index] + sizes - np.abs(candidates[:, None] - centres)).prod(2)
        centres[index] = candidates[np.delete(overlaps * weights, index, 1).sum(1).argmin()]
    return centres[: len(labels)]


def render_figure(figure: Figure, image_format: str) -> bytes:
    """SVG keeps text as text, for the viewer's fonts. The other formats need locally installed fonts."""
    texts, output = figure.findobj(Text), io.BytesIO()
    families = (
        ["sans-serif"]
        if image_format == "svg"
        else _find_font_families({character for text in texts for character in text.get_text()})
    )
    for text in texts:
        text.set_fontfamily(families)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "anchored-nmt"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            output,
            format=image_format,
            dpi=150,
            metadata={"Date": None, "Creator": None} if image_format == "svg" else None,
        )
    return output.getvalue()


def get_image_format(path: Path) -> str:
    if (image_format := path.suffix[1:].lower()) not in FORMATS:
        raise AnchoredError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}")
    return image_format


def check_path(path: Path) -> None:
    """Raise early if `save` would reject `path`."""
    get_image_format(path)
    check_replaceable(path)


def save(figure: Figure, path: Path) -> None:
    write_with_checksum(Path(path), render_figure(figure, get_image_format(Path(path))))


def _find_font_families(characters: set[str]) -> list[str]:
    """Return installed font families that together cover `characters`."""
    families, missing = [], {ord(character) for character in characters if character.isprintable()}
    for path in [findfont("DejaVu Sans"), *sorted(findSystemFonts(), key=lambda path: ("Sans" not in path, path))]:
        if not missing:
            break
        try:
            font = get_font(path)
            if covered := missing.intersection(font.get_charmap()):
                families.append(ttfFontProperty(font).name)
                fontManager.addfont(path)
                missing -= covered
        except (RuntimeError, NotImplementedError):  # A bitmap font, or a damaged one.
            continue
    if missing:
        examples = "".join(map(chr, sorted(missing)[:5]))
        raise AnchoredError(
            f"no installed font has {examples}; write an .svg, or install the Noto font for that script"
        )
    return families
