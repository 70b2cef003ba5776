"""Gives parsed JSON the types that a dataclass or function declares, or raises ValueError."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints


def typed_arguments(target: Callable[..., object], given: object) -> dict[str, Any]:
    """Keyword arguments for `target`. It is left to the call to notice any that are missing."""
    if not isinstance(given, dict):
        raise ValueError(f"{given!r:.40} is not an object")
    kinds, arguments = get_type_hints(target), {}
    for name, value in given.items():
        if name not in kinds or name == "return":
            raise ValueError(f"{name!r:.40} is not known")
        arguments[name] = _typed(kinds[name], value, name)
    return arguments


def _typed(kind: Any, value: Any, name: str) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType and NoneType in inner:
        return None if value is None else _typed(inner[0], value, name)
    if isinstance(kind, type) and is_dataclass(kind):
        try:
            return kind(**typed_arguments(kind, value))
        except TypeError as error:
            raise ValueError(f"{name!r} is incomplete") from error
    if origin in (list, Sequence) and isinstance(value, list):
        return [_typed(inner[0], item, name) for item in value]
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: _typed(inner[1], item, name) for key, item in value.items()}
    if kind is float:
        if type(value) in (int, float) and abs(value) < math.inf:
            return value
    elif kind is Any or type(value) is kind:
        return value
    raise ValueError(f"{name!r} cannot be {value!r:.40}")
