"""Typed values as JSON, for the programs that must start too quickly to import pydantic."""

import base64
import dataclasses
import json
import sys
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any

_field_types = cache(typing.get_type_hints)


def encode(value: object) -> bytes:
    return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return dict(value) if isinstance(value, Mapping) else vars(value)


def decode(kind: Any, value: Any, *, strict: bool = False) -> Any:
    """The JSON value as that type. Raises ValueError or TypeError if it is not one.

    Unless `strict`, fields that are not known are skipped, so that a later release can add some.
    """
    origin = typing.get_origin(kind)
    inner = typing.get_args(kind)
    if kind in (Any, object) or (kind is None and value is None):
        return value
    if origin is typing.Annotated:
        return decode(inner[0], value, strict=strict)
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in inner:
            return None
        return decode(type(value) if type(value) in inner else inner[0], value, strict=strict)
    if origin is typing.Literal:
        return _checked(str, value)
    if origin in (tuple, list, Sequence):
        items = [decode(inner[0], item, strict=strict) for item in _checked(list, value)]
        return items if origin is list else tuple(items)
    if origin in (dict, Mapping):
        pairs = _checked(dict, value).items()
        return {key: decode(inner[1], item, strict=strict) for key, item in pairs}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**decode_fields(_field_types(kind), value, strict=strict))
    if hasattr(kind, "_fields"):  # JSON has a named tuple as a list.
        return kind(*map(decode, _field_types(kind).values(), _checked(list, value)))
    return _scalar(kind, value)


def decode_fields(kinds: Mapping[str, Any], value: Any, *, strict: bool) -> dict[str, Any]:
    given = _checked(dict, value)
    if strict and (unknown := given.keys() - kinds.keys()):
        raise ValueError(f"{min(unknown)!r:.40} is not known")
    return {key: decode(kinds[key], given[key], strict=strict) for key in given if key in kinds}


def _scalar(kind: type, value: Any) -> Any:
    if kind is bytes:
        return base64.b64decode(_checked(str, value), validate=True)
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        return kind(value)
    if kind is datetime:
        return datetime.fromisoformat(_checked(str, value))
    if kind is float and type(value) in (int, float):
        if not abs(value) < sys.float_info.max:
            raise ValueError("a number is out of range")
        return float(value)
    return _checked(kind, value)


def _checked(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{value!r:.40} is not of the type {kind.__name__}")
    return value
