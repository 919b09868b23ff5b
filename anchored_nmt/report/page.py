"""Assembling and writing the report. The run is only read, so training may be in progress."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from lxml.html import tostring

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.generated_files import check_replaceable, write_with_checksum
from anchored_nmt.report.analyses import render_analyses
from anchored_nmt.report.curves import render_curves
from anchored_nmt.report.markup import Element, build_element
from anchored_nmt.report.text import measure_coverage, render_coverage, render_samples
from anchored_nmt.report.verdict import render_engine_description, render_verdict
from anchored_nmt.storage.model_directory import METADATA_FILE, ModelDirectory
from anchored_nmt.training.log import Log
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.translator import Translator

_LEGACY_TITLE = b": anchored-nmt report</title>"


def write_report(run: Path, output: Path | None = None) -> Path:
    run = Path(run)
    output = Path(output or run / "report.html")
    if not (run / "data").is_dir():
        raise AnchoredError(f"{run}: not a run, or still being prepared; give the --output of `anchored-nmt train`")
    if output.suffix.lower() not in (".html", ".htm"):
        raise AnchoredError(f"{output}: a report's name must end in .html")
    check_replaceable(output, _LEGACY_TITLE)
    name = run.resolve().name
    head = build_element(
        "head",
        build_element("meta", charset="utf-8"),
        build_element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        build_element(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; img-src data:; style-src 'unsafe-inline'",
        ),
        build_element("title", f"{name}: report by anchored-nmt"),
        build_element("style", files(__package__).joinpath("style.css").read_text("utf-8")),
    )
    page = build_element(
        "html",
        head,
        build_element("body", build_element("h1", name), *_render_sections(run, PreparedData(run / "data"))),
        lang="en",
    )
    write_with_checksum(output, tostring(page, doctype="<!DOCTYPE html>", encoding="utf-8"), _LEGACY_TITLE)
    return output


def _render_sections(run: Path, data: PreparedData) -> Iterator[Element]:
    """Yield the sections, with those for non-specialists first."""
    model_directory, coverages = (
        ModelDirectory.open(run) if (run / "model" / METADATA_FILE).is_file() else None,
        measure_coverage(data),
    )
    if model_directory:
        translator = Translator.load(run)
        yield render_verdict(model_directory, translator, data, coverages)
        yield from render_samples(translator, data)
    else:
        yield build_element(
            "p", "No model has been saved yet, so there are no translations or analyses.", class_="notice"
        )
    yield from render_coverage(data, coverages)
    yield build_element("h2", "How it translates")
    if model_directory:
        yield from render_engine_description(model_directory, data)
    summary = f"Languages {' and '.join(data.languages)}, method {data.recipe.method}"
    yield build_element(
        "p",
        f"{summary}{f', size {data.size}' * bool(data.method.stages)}. As of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC.",
    )
    if data.method.stages:
        yield from render_curves(list(Log(run / "log.jsonl", from_start=True).read_new_events()))
    if model_directory and model_directory.backend == "torch":
        yield from render_analyses(run, data)
