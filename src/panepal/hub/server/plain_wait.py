"""Answers a well-formed `wait_for_message` request without a session of the `mcp` package.

For the protocol versions that have a handshake, the package sets up a whole session for each
request, which costs more than all else that a wait does. It still gets whatever is unusual.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Self

from mcp import types
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from panepal.errors import PanepalError
from panepal.hub.server.calls import Call
from panepal.hub.server.waiters import Handout
from panepal.mcp_server import server
from panepal.mcp_server.tool import DEFAULT_LIMIT, LONGEST_WAIT_SECONDS

_TOOL = "wait_for_message"
_JSON = b"application/json"
_VERSIONS = (None, *(version.encode() for version in HANDSHAKE_PROTOCOL_VERSIONS))
_USUAL_PARAMS = {"name", "arguments", "_meta"}
_RESULT_FIELDS = {"content", "structured_content", "is_error"}


class PlainWait(NamedTuple):
    id: str | int
    limit: int
    seconds: float

    @classmethod
    def asked_in(cls, request: Mapping[str, Any], call: Call) -> Self | None:
        match request:
            case {"jsonrpc": "2.0", "method": "tools/call", "id": id, "params": dict(params)}:
                if params.get("name") != _TOOL or type(id) not in (str, int):
                    return None
            case _:
                return None
        arguments = params.get("arguments", {})
        meta = params.get("_meta", {})
        if not (isinstance(arguments, dict) and isinstance(meta, dict)):
            return None
        limit = arguments.get("limit", DEFAULT_LIMIT)
        seconds = arguments.get("timeout", LONGEST_WAIT_SECONDS)
        is_usual = (
            params.keys() <= _USUAL_PARAMS
            and arguments.keys() <= {"limit", "timeout"}
            and type(limit) is int
            and type(seconds) in (int, float)
            and 0 <= seconds <= LONGEST_WAIT_SECONDS
            and _has_usual_headers(dict(call.scope["headers"]))
        )
        return cls(id, limit, seconds) if is_usual else None

    async def answer(self, wait: Callable[[int, float], Awaitable[Handout]], call: Call) -> None:
        try:
            handout = await wait(self.limit, self.seconds)
        except PanepalError as error:
            result = _encoded(server.failure(error))
        else:
            if handout.encoded is None:
                value = handout.result | {"timed_out": not handout.ids}
                handout.encoded = _encoded(server.success(_TOOL, value))
            result = handout.encoded
        body = b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (json.dumps(self.id).encode(), result)
        headers = [(b"content-type", _JSON), (b"content-length", b"%d" % len(body))]
        await call.send({"type": "http.response.start", "status": 200, "headers": headers})
        await call.send({"type": "http.response.body", "body": body})


def _encoded(result: types.CallToolResult) -> bytes:
    return result.model_dump_json(include=_RESULT_FIELDS, by_alias=True, exclude_none=True).encode()


def _has_usual_headers(headers: Mapping[bytes, bytes]) -> bool:
    return (
        headers.get(b"mcp-protocol-version") in _VERSIONS
        and headers.get(b"content-type") == _JSON
        and _JSON in headers.get(b"accept", b"").replace(b" ", b"").split(b",")
    )
