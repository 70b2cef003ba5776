"""The mail API's values and errors as JSON, between a hub and a joined machine.

Fields that a reader does not know are skipped, so a later release can add some.
"""

import base64
import dataclasses
import json
import math
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from functools import cache
from typing import Any

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.mail import Conflict, Message, UnreadFollowUp

HEARTBEAT_SECONDS = 5.0
# One response holds no more than about this much mail, whatever limit is asked for.
MOST_MESSAGES, MOST_CHARACTERS = 1000, 16_000_000
# The bytes of the `changes` stream. A stream that ends without AGAIN has broken.
CHANGED, ALIVE, AGAIN = b"!", b"\n", b"."
_LARGEST = 2**62
_STATUSES: dict[type[PanepalError], int] = {BadInput: 400, NotFound: 404, Conflict: 409}
_REFUSED = 422

hints = cache(typing.get_type_hints)


@dataclasses.dataclass(frozen=True)
class Admission:
    """What an invitation is traded for."""

    token: str = dataclasses.field(repr=False)
    channel: str
    name: str


def encode(value: object) -> bytes:
    return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return dict(value) if isinstance(value, Mapping) else vars(value)


def decode(kind: Any, value: Any) -> Any:
    """The JSON value as that type. Raises ValueError or TypeError if it is not one."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or (kind is None and value is None):
        return value
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in inner:
            return None
        return decode(type(value) if type(value) in inner else inner[0], value)
    if origin is typing.Literal:
        return decode(str, value)
    if origin in (tuple, list, Sequence):
        items = [decode(inner[0], item) for item in _of(list, value)]
        return items if origin is list else tuple(items)
    if origin in (dict, Mapping):
        return {key: decode(inner[1], item) for key, item in _of(dict, value).items()}
    if typing.is_typeddict(kind) or dataclasses.is_dataclass(kind):
        return kind(**fields(hints(kind), value))
    return _scalar(kind, value)


def fields(kinds: Mapping[str, Any], value: Any) -> dict[str, Any]:
    return {key: decode(kinds[key], item) for key, item in _of(dict, value).items() if key in kinds}


def _scalar(kind: type, value: Any) -> Any:
    if kind is bytes:
        return base64.b64decode(_of(str, value), validate=True)
    if kind is datetime:
        when = datetime.fromisoformat(_of(str, value))
        if not MINYEAR < when.year < MAXYEAR:
            raise ValueError("a date is out of range")
        return when
    if kind is float and type(value) is int:
        value = float(decode(int, value))
    _of(kind, value)
    if kind is str and not value.isascii():
        value.encode()
    if (kind is float and not math.isfinite(value)) or (kind is int and not 0 <= value < _LARGEST):
        raise ValueError("a number is out of range")
    return value


def _of(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def encode_error(error: PanepalError) -> tuple[int, dict[str, object]]:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), _REFUSED)
    extra = {"follow_ups": error.follow_ups} if isinstance(error, UnreadFollowUp) else {}
    return status, {"error": str(error), **extra}


def decode_error(status: int, reply: Mapping[str, Any]) -> PanepalError:
    if "follow_ups" in reply:
        return UnreadFollowUp(reply["error"], decode(tuple[Message, ...], reply["follow_ups"]))
    kind = next((kind for kind, code in _STATUSES.items() if code == status), PanepalError)
    return kind(reply["error"])
