"""Validating keyword arguments against type hints, and converting them to exactly those types."""

import os
from collections.abc import Container, Iterable, Mapping, Set
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

# For each type, the types that are accepted for it, and its name in error messages.
_SCALAR_TYPES: dict[type, tuple[Any, str]] = {
    Path: (str | os.PathLike, "path"),
    str: (str, "string"),
    int: (Integral, "whole number"),
    float: (Real, "number"),
    bool: (bool, "boolean"),
}


def convert_keywords(
    keywords: Mapping[str, object], hints: Mapping[str, Any], required: Container[str]
) -> dict[str, Any]:
    """None selects a keyword's default, so those keywords are omitted from the result."""
    result = {}
    for name, value in keywords.items():
        if name not in hints:
            raise TypeError(f"{name}: no such keyword; use {' or '.join(get_close_matches(name, hints) or hints)}")
        hint = get_args(hints[name])[0] if isinstance(hints[name], UnionType) else hints[name]  # X | None
        try:
            if value is not None or name in required:
                result[name] = _convert_value(value, hint)
        except TypeError:
            raise TypeError(f"{name}={value!r:.200}: give a {_describe_hint(hint)}") from None
    return result


def _convert_value(value: Any, hint: Any) -> Any:
    if hint in _SCALAR_TYPES:
        if not isinstance(value, _SCALAR_TYPES[hint][0]) or isinstance(value, bool) != (hint is bool):
            raise TypeError
        return hint(value)
    if get_origin(hint) is not tuple:
        return value
    if isinstance(value, Set | Mapping):  # A set's order would differ when the run is resumed.
        raise TypeError
    parts = get_args(hint)
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = list(value)
    if parts[-1] is Ellipsis:
        with suppress(TypeError):
            return (_convert_value(value, parts[0]),)  # One item, where a list of them is expected.
        parts = parts[:1] * len(value)
    if not isinstance(value, list) or len(value) != len(parts):
        raise TypeError
    return tuple(map(_convert_value, value, parts))


def _describe_hint(hint: Any) -> str:
    if hint in _SCALAR_TYPES:
        return _SCALAR_TYPES[hint][1]
    parts = get_args(hint)
    if parts[-1] is Ellipsis:
        return f"{_describe_hint(parts[0])}, or a list of them"
    return f"tuple ({', '.join(map(_describe_hint, parts))})"
