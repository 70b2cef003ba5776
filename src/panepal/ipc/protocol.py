"""The frames on a host's socket: terminal bytes, and control messages in JSON."""

import json
import struct
from collections.abc import Iterator
from typing import Any

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.text import encode_json

VERSION = 3
_MOST_CELLS = 10_000

PACKAGE_CHANGED = "panepal was upgraded or moved while this team was running. Run 'panepal reload'."

Control = dict[str, Any]

_HEADER = struct.Struct("!cI")
_BYTES = b"B"
_CONTROL = b"C"
_ERRORS = {kind.exit_status: kind for kind in (PanepalError, BadInput, NotFound)}


def frame(content: bytes | Control) -> bytes:
    if isinstance(content, bytes):
        return _HEADER.pack(_BYTES, len(content)) + content
    payload = encode_json(content)
    return _HEADER.pack(_CONTROL, len(payload)) + payload


def failure(error: PanepalError) -> Control:
    return {"error": str(error), "status": error.exit_status}


def raise_failure(message: Control) -> None:
    if "error" in message:
        raise _ERRORS.get(message["status"], PanepalError)(message["error"])


class FrameReader:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes | Control]:
        """Frames that the caller does not take now are given by the next call."""
        self._buffer += data
        while len(self._buffer) >= _HEADER.size:
            kind, length = _HEADER.unpack_from(self._buffer)
            end = _HEADER.size + length
            if len(self._buffer) < end:
                return
            payload = bytes(self._buffer[_HEADER.size : end])
            del self._buffer[:end]
            if kind == _BYTES:
                yield payload
            elif isinstance(message := json.loads(payload), dict):
                yield message
            else:
                raise ValueError("A control message must be an object.")


def is_size(size: list[int]) -> bool:
    """Whether it is the columns and rows of a possible terminal."""
    return len(size) == 2 and all(0 < cells <= _MOST_CELLS for cells in size)
