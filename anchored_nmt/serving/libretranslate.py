"""LibreTranslate's /translate and /languages, with its parameters, responses and errors as of version 1.9."""

import re
from collections.abc import Callable
from itertools import islice

from flask import Blueprint, Response, abort, jsonify

from anchored_nmt.documents import Document
from anchored_nmt.serving.model import Model
from anchored_nmt.serving.parameters import get_parameters, get_required_text, validate_text
from anchored_nmt.text.codes import get_primary_code, is_code

_LINE_END = re.compile(r"(\r\n?|\n)")


def create_libretranslate_blueprint(model: Model) -> Blueprint:
    routes = Blueprint("libretranslate", __name__)

    @routes.get("/languages")
    def languages() -> Response:
        return jsonify([{"code": info.code, "name": info.name, "targets": info.targets} for info in model.languages])

    @routes.post("/translate")
    def translate() -> Response:
        query = get_parameters().get("q")
        batch = query if isinstance(query, list) else []
        texts = [validate_text(item, "q") for item in batch] or [get_required_text("q")]
        source, target = get_required_text("source"), _resolve_language(model, get_required_text("target"))
        is_auto, with_alternatives, translate_texts = (
            source.lower() == "auto",
            _is_alternatives_requested(),
            _select_format_handler(),
        )
        body: dict[str, list] = {"translatedText": texts}
        if is_auto or _resolve_language(model, source) != target:
            body["translatedText"] = translate_texts(model, texts, target)
        if is_auto:
            detected = model.detect_languages(texts, target)
            body["detectedLanguage"] = [
                {"language": code, "confidence": round(100 * fraction, 0)} for code, fraction in detected
            ]
        if with_alternatives:
            body["alternatives"] = [[] for _ in texts]
        return jsonify(body if batch else {name: only for name, (only,) in body.items()})

    return routes


def _resolve_language(model: Model, label: str) -> str:
    """The model's code for a client's, which may differ in case, script or region."""
    codes = [language.code for language in model.languages]
    exact = [code for code in codes if code.lower() == label.lower()]
    matches = exact or [code for code in codes if is_code(label) and get_primary_code(code) == get_primary_code(label)]
    if len(matches) != 1:
        abort(400, f"{label} is not supported")
    return matches[0]


def _is_alternatives_requested() -> bool:
    try:
        return int(str(get_parameters().get("alternatives") or 0)) > 0
    except ValueError:
        abort(400, "Invalid request: alternatives parameter is not a number")


def _select_format_handler() -> Callable[[Model, list[str], str], list[str]]:
    name = validate_text(get_parameters().get("format") or "text", "format")
    if name not in ("text", "html"):
        abort(400, f"{name} format is not supported")
    return _translate_html if name == "html" else _translate_text


def _translate_text(model: Model, texts: list[str], to: str) -> list[str]:
    split = [_LINE_END.split(text) for text in texts]  # Lines, and between them their ends.
    lines = iter(model.translate([line for parts in split for line in parts[::2]], to))
    for parts in split:
        parts[::2] = islice(lines, len(parts[::2]))
    return list(map("".join, split))


def _translate_html(model: Model, texts: list[str], to: str) -> list[str]:
    documents = [Document(text.encode(), "q.html", to) for text in texts]
    outputs = (document.write([draft.text for draft in document.drafts(model.make_drafts)]) for document in documents)
    return [data.decode("utf-8-sig") for data in outputs]
