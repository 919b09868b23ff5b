"""A request's parameters, from a JSON body, a form or the query."""

import re
from collections.abc import Mapping

from flask import abort, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

MAX_BYTES = 1_000_000  # Of any request but one that carries a document.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def get_parameters() -> Mapping[str, object]:
    try:
        values = request.get_json() if request.is_json else request.values
    except RequestEntityTooLarge:
        abort(413, f"Invalid request: over {request.max_content_length:,} bytes, which is the limit; send it in parts")
    except (BadRequest, RecursionError):
        values = None
    if not isinstance(values, Mapping):
        abort(400, "Invalid JSON format")
    return values


def get_required_text(name: str) -> str:
    if not (value := get_parameters().get(name)):
        abort(400, f"Invalid request: missing {name} parameter")
    return validate_text(value, name)


def validate_text(value: object, name: str) -> str:
    if not isinstance(value, str) or _NOT_TEXT.search(value):
        abort(400, f"Invalid request: {name} parameter is not text")
    return value
