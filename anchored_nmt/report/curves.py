"""Learning curves, from a run's log."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from anchored_nmt.analysis.pictures import BLUE, ORANGE
from anchored_nmt.report.markup import Element, build_element, build_image

Event = dict[str, Any]
_MAX_POINT_COUNT = 500


def render_curves(events: list[Event]) -> Iterator[Element]:
    yield build_element("h2", "Learning")
    stages = dict.fromkeys(event["stage"] for event in events if event["event"] in ("progress", "validation"))
    if not stages:
        yield build_element("p", "No update has been logged.")
    for stage in stages:
        progress, validations = (_deduplicate_events(events, stage, kind) for kind in ("progress", "validation"))
        progress = progress[:: len(progress) // _MAX_POINT_COUNT + 1]
        (loss_figure, loss_axes), (score_figure, score_axes) = (
            _create_chart("Training loss"),
            _create_chart(_get_score_name(validations)),
        )
        loss_axes.plot(*_extract_series(progress, "loss"), color=BLUE, marker="." if len(progress) < 10 else "")
        score_axes.plot(*_extract_series(validations, "score"), color=BLUE, marker="o")
        best_validation = next((event for event in reversed(validations) if event["best"]), None)
        if best_validation:
            score_axes.axvline(best_validation["update"], color=ORANGE, linestyle="--", linewidth=1, zorder=1)
        yield build_element("h3", f"Stage: {stage}")
        yield build_element(
            "div",
            build_image(loss_figure, f"Loss by update in stage {stage}"),
            build_image(score_figure, f"Validation score by update in stage {stage}"),
        )
        if best_validation:
            metrics = "; ".join(f"{name} {value:.2f}" for name, value in best_validation["details"].items())
            text = f"The dashed line marks update {best_validation['update']:,}, whose model was kept"
            yield build_element("p", f"{text}: {metrics}." if metrics else f"{text}.")


def _create_chart(title: str) -> tuple[Figure, Axes]:
    """Use one figure per chart, so that a narrow page can stack them."""
    figure = Figure((4.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel="update")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _deduplicate_events(events: list[Event], stage: str, kind: str) -> list[Event]:
    """Return the events of `stage` and `kind`, dropping those superseded when a killed run was resumed."""
    result: list[Event] = []
    for event in events:
        if event["event"] == kind and event["stage"] == stage:
            while result and result[-1]["update"] >= event["update"]:
                result.pop()
            result.append(event)
    return result


def _extract_series(events: list[Event], name: str) -> tuple[list[int], list[float]]:
    return [event["update"] for event in events], [event[name] for event in events]


def _get_score_name(validations: list[Event]) -> str:
    details = "".join(name for event in validations[:1] for name in event["details"])
    if "BLEU" in details:
        return details if "teacher" in details else "BLEU on --valid"
    return "100 / perplexity" if "perplexity" in details else "Round-trip score (not a BLEU estimate)"
