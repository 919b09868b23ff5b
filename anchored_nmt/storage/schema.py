"""Converting dataclasses to and from the values that files and JSON responses hold.

Each field declares its key beside its type, so renaming the field does not change the format:

    min_count: Annotated[int, "fewest_uses"]
    tensors: Annotated[Tensors, None]  # No key: the caller stores it separately, and passes it to `deserialize`.

A class that users construct, such as Method, declares no keys: its field names are public, so they are the keys.
tests/test_stored_keys.py pins both kinds.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, get_args, get_origin


def serialize(value: Any) -> Any:
    """Replace each dataclass in `value` by a dict of its keys. A container of other values is shared, not copied."""
    if schema := _get_schema(value.__class__):
        return {key: serialize(getattr(value, name)) for name, key, _ in schema if key}
    if isinstance(value, dict) and is_dataclass(next(iter(value.values()), None)):
        return {key: serialize(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and value and is_dataclass(value[0]):
        return list(map(serialize, value))
    return asdict(value) if is_dataclass(value.__class__) else value


def deserialize[Record](record_type: type[Record], stored: Mapping[str, Any], *unkeyed_values: Any) -> Record:
    """Ignore unknown keys, and use a field's default where its key is missing.

    `unkeyed_values` are for the fields whose key is None, in the order of their declaration.
    """
    schema = _get_schema(record_type)  # type: ignore[arg-type]  # mypy does not know that a class is hashable.
    values = {name: _convert(hint, stored[key]) for name, key, hint in schema if key and key in stored}
    unkeyed_names = [name for name, key, _ in schema if not key]
    return record_type(**values, **dict(zip(unkeyed_names, unkeyed_values, strict=True)))


def _convert(hint: Any, value: Any) -> Any:
    # Validating a vocabulary would copy it, so a value that JSON represents exactly is used as it was parsed.
    if value is None or _is_json_type(hint):
        return value
    hint = get_args(hint)[0] if isinstance(hint, UnionType) else hint  # X | None
    if _get_schema(hint):
        return deserialize(hint, value)
    if get_origin(hint) is dict and _get_schema(item_type := get_args(hint)[1]):
        return {key: deserialize(item_type, item) for key, item in value.items()}
    if get_origin(hint) is tuple:  # A checkpoint may hold NumPy scalars, which msgspec rejects.
        return tuple(value)
    import msgspec  # Slow to import, and every command imports this module.

    return msgspec.convert(value, hint)


def _is_json_type(hint: Any) -> bool:
    return get_origin(hint) is not tuple and not is_dataclass(hint) and all(map(_is_json_type, get_args(hint)))


@cache
def _get_schema(record_type: Any) -> list[tuple[str, str | None, Any]]:
    """Return each field's name, key and type, or nothing for a type that declares no keys."""
    declared = fields(record_type) if is_dataclass(record_type) else ()
    keyed = [field for field in declared if get_origin(field.type) is Annotated]
    if 0 < len(keyed) < len(declared):
        raise TypeError(f"every field of {record_type} must declare its key, as in Annotated[int, 'key']")
    return [(field.name, get_args(field.type)[1], get_args(field.type)[0]) for field in keyed]
