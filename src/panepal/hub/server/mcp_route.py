"""`/mcp`: the stdio server's tools over Streamable HTTP, with no session to lose in a restart."""

import json
import logging
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import anyio
from anyio import to_thread
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from panepal.errors import PanepalError
from panepal.hub.server.calls import Call, TokenConnection
from panepal.hub.server.limits import Refused
from panepal.mail.model.briefing import briefing
from panepal.mail.operations import directory, mailbox
from panepal.mail.operations.connection import Connection
from panepal.mcp_server.client import ToolClient
from panepal.mcp_server.server import build_server

_GREETINGS = ("initialize", "server/discover")
_LARGEST_PEEKED = 64 * 1024
_NOT_WOKEN = (
    "You are connected over HTTP and have no pane, so no notice wakes you. "
    "When you expect mail, call panepal's wait_for_message instead of ending your turn."
)

log = logging.getLogger(__name__)


class _Receipt:
    """Mail counts as read only once its response has gone to a caller that was still there."""

    def __init__(self, mail: TokenConnection) -> None:
        self.mail = mail
        self._ids: list[str] = []
        self._is_settled = False
        self._mutex = threading.Lock()

    def add(self, ids: Sequence[str]) -> None:
        with self._mutex:
            if not self._is_settled:
                self._ids += ids
                return
        mailbox.put_back(self.mail, ids)

    async def settle(self, was_answered: bool) -> None:
        with self._mutex:
            self._is_settled = True
        try:
            if self._ids:
                settle = mailbox.mark_read if was_answered else mailbox.put_back
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(settle, self.mail, self._ids)
        except PanepalError as error:  # The mail becomes unread again by itself.
            log.warning("%s", error)


_receipt: ContextVar[_Receipt] = ContextVar("receipt")


def _expect_receipt(request_id: str | int | None, mail: Connection, ids: Sequence[str]) -> None:
    _receipt.get().add(ids)


def _server(instructions: str) -> Server[Any]:
    server = build_server(lambda _: ToolClient(_receipt.get().mail), instructions, _expect_receipt)
    # No tool takes an argument from a header. Without this, each call lists the tools to find out.
    server.get_tool_input_schema = lambda _: None
    return server


async def _serve_in_session(server: Server[Any], call: Call) -> None:
    # A manager of its own makes the tool's task a child of this call, which can then end it.
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=len(call.body) + 1
    )
    async with manager.run():
        await manager.handle_request(call.scope, call.receive, call.send)


class McpRoute:
    def __init__(self, calls: Collection[Call]) -> None:
        self._calls = calls
        self._shared = _server("")

    async def serve(self, call: Call) -> None:
        request = self._peek(call)
        receipt = _Receipt(call.mail)
        _receipt.set(receipt)
        try:
            await _serve_in_session(await self._server_for(request.get("method"), call), call)
        finally:
            await receipt.settle(call.was_answered)

    async def _server_for(self, method: object, call: Call) -> Server[Any]:
        if method not in _GREETINGS:
            return self._shared
        name = call.token.grant.name
        await to_thread.run_sync(directory.register, call.mail)
        members = await to_thread.run_sync(directory.members, call.mail)
        others = [each for each in members if each != name]
        return _server(f"{briefing(name, call.mail.channel, others, None)}\n{_NOT_WOKEN}")

    def _peek(self, call: Call) -> dict[str, Any]:
        """Parse a small request. With no session, a client's cancellation is handled here."""
        # What is malformed is the server's to answer.
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            request: dict[str, Any] = json.loads(
                call.body if len(call.body) <= _LARGEST_PEEKED else b""
            )
            if request["method"] == "notifications/cancelled":
                cancelled = call.token, str(request["params"]["requestId"])
                for other in self._calls:
                    if (other.token, other.request_id) == cancelled:
                        other.cut_short(Refused(409, "The call was cancelled."))
            elif request["method"] == "tools/call":
                call.request_id = str(request["id"])
            return request
        return {}
