"""Answers a well-formed `wait_for_message` request without a session of the `mcp` package.

For the protocol versions that have a handshake, the package sets up a whole session for each
request, which costs more than all else that a wait does. It still gets whatever is unusual.
"""

from dataclasses import dataclass
from typing import Any, Self

from mcp import types
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import Response

from panepal.hub.server.calls import Call

TOOL = "wait_for_message"
_JSON = "application/json"
_USUAL_PARAMS = {"name", "arguments", "_meta"}
_RESULT_FIELDS = {"content", "structured_content", "is_error"}


@dataclass(frozen=True)
class PlainWait:
    id: str | int
    arguments: dict[str, Any]

    @classmethod
    def asked_by(cls, call: Call) -> Self | None:
        if TOOL.encode() not in call.body or not _has_usual_headers(Headers(scope=call.scope)):
            return None
        try:
            request = types.JSONRPCRequest.model_validate_json(call.body)
            params = types.CallToolRequestParams.model_validate(request.params, by_name=False)
        except ValidationError:
            return None
        is_wait = (request.method, params.name) == ("tools/call", TOOL)
        is_usual = _USUAL_PARAMS.issuperset(request.params or ())
        return cls(request.id, params.arguments or {}) if is_wait and is_usual else None

    def response(self, result: types.CallToolResult) -> Response:
        fields = result.model_dump(include=_RESULT_FIELDS, by_alias=True, exclude_none=True)
        answer = types.JSONRPCResponse(jsonrpc="2.0", id=self.id, result=fields)
        return Response(answer.model_dump_json(by_alias=True), media_type=_JSON)


def _has_usual_headers(headers: Headers) -> bool:
    return (
        headers.get("mcp-protocol-version") in (None, *HANDSHAKE_PROTOCOL_VERSIONS)
        and headers.get("content-type") == _JSON
        and _JSON in headers.get("accept", "").replace(" ", "").split(",")
    )
