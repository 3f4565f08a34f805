"""A value of any type as the string that a batch holds."""

import json
import re
from decimal import Decimal
from typing import Any

import pyarrow as pa

_TRAILING_ZEROS = re.compile(r"\.0*$|(?<=[1-9])0+$")


class Number(str):
    """A JSON number's own characters. It is never parsed unless it has to be, so an id keeps every digit."""

    __slots__ = ()


def as_string(value: Any) -> str | None:
    match value:
        case None:
            return None
        case bytes():
            return value.decode(errors="docsieve")
        case float():  # pandas and Excel turn integers into floats.
            return None if value != value else str(int(value) if value.is_integer() else value)
        case Decimal():
            digits = f"{value:f}"
            return _TRAILING_ZEROS.sub("", digits) if "." in digits else digits
        case bool() | list() | dict():
            return _as_json(value)
        case _:
            return str(value)


def as_label(value: Any) -> str | None:
    """A real list has its items quoted, which tells it from a string such as the range "[1, 5]"."""
    match value:
        case Number():
            return re.sub(r"\.0+$", "", value)
        case list():
            return _as_json([item if isinstance(item, list | dict) else as_label(item) for item in value])
        case _:
            return as_string(value)


def _parse_numbers(value: Any) -> Any:
    match value:
        case Number():
            return json.loads(value)
        case list():
            return list(map(_parse_numbers, value))
        case dict():
            return {key: _parse_numbers(item) for key, item in value.items()}
        case _:
            return value


def python_values(array: pa.Array) -> list[Any]:
    """`to_pylist`, for values that Python would change or refuse."""
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.string())  # Python has no nanoseconds.
    elif pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # Or 0.1 would be 0.10000000149011612.
    try:
        return array.to_pylist(maps_as_pydicts="lossy")
    except UnicodeDecodeError:
        return array.cast(pa.large_binary()).to_pylist()


def cast_to_strings(array: pa.Array) -> pa.LargeStringArray | None:
    """`as_string` of every value, where one of Arrow's kernels gives the same."""
    kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_integer
    if not any(is_kind(array.type) for is_kind in (*kinds, pa.types.is_boolean, pa.types.is_temporal)):
        return None
    cast = array.cast(pa.large_string())
    try:
        cast.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return cast


def _as_json(value: Any) -> str | None:
    try:
        return json.dumps(_parse_numbers(value), ensure_ascii=False, default=as_string)
    except ValueError, TypeError, RecursionError:  # Thousands of digits, or of levels.
        return None
