"""Serves one agent on stdin and stdout. Mail counts as read only once it has been written out."""

import json
import sys
import threading
import time
from collections.abc import AsyncIterable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import anyio
from anyio import to_thread
from anyio.abc import ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from panepal.errors import PanepalError
from panepal.mail.model.briefing import Duty
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mcp_server.client import Dormant, ToolClient
from panepal.mcp_server.server import build_server

# A cancellation can cross the result on its way, and then the mail is unread again.
_CROSSING_SECONDS = 1.0
_REMEMBERED = 256


@dataclass
class _Pending:
    mail: Connection
    ids: Sequence[str]
    written_at: float | None = None


class StdioReceipts:
    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._pending: dict[object, _Pending] = {}
        self._cancelled: list[object] = []
        self._repeated: set[str] = set()
        self._cancels_every_call = False
        self._client_name = ""

    def expect(self, request_id: str | int | None, mail: Connection, ids: Sequence[str]) -> None:
        if not ids:
            return
        with self._mutex:
            if str(request_id) in self._cancelled:
                mailbox.put_back(mail, ids)
            else:
                self._pending[str(request_id)] = _Pending(mail, ids)

    def write(self, line: str) -> None:
        with self._mutex:
            sys.stdout.buffer.write(line.encode())
            sys.stdout.buffer.flush()
            now = time.monotonic()
            self._pending = {
                key: pending
                for key, pending in self._pending.items()
                if pending.written_at is None or now - pending.written_at < _CROSSING_SECONDS
            }
            if not any(pending.written_at is None for pending in self._pending.values()):
                return
            response = json.loads(line)
            pending = self._pending.get(str(response.get("id")))
            if pending and "method" not in response:
                pending.written_at = now
                _settle(pending, was_read="result" in response)

    def read(self) -> str:
        line = sys.stdin.buffer.readline().decode(errors="replace")
        if "cancelled" in line or "clientInfo" in line:
            # What is not well formed is the server's to answer.
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                        self.cancel(str(id))
                    case {"method": "initialize", "params": {"clientInfo": {"name": name}}}:
                        self._client_name = str(name)
        return line

    def cancel(self, request_id: str) -> None:
        with self._mutex:
            self._cancelled = [*self._cancelled[-_REMEMBERED:], request_id]
            if (pending := self._pending.pop(request_id, None)) is None:
                return
            if pending.written_at is not None:
                if time.monotonic() - pending.written_at >= _CROSSING_SECONDS:
                    return
                self._cancels_every_call |= not self._repeated.isdisjoint(pending.ids)
                if self._cancels_every_call or _is_known_to_cancel(self._client_name):
                    return
                self._repeated.update(pending.ids)
            _settle(pending, was_read=False)


@cache
def _is_known_to_cancel(client_name: str) -> bool:
    """Whether this client cancels every call after it has the result.

    Such clients are recognised by the name they give, since they also run outside panes. Any other
    client reveals it by cancelling twice for the same mail.
    """
    from panepal.harness.file import builtin_values  # Most clients never cancel.

    return client_name in builtin_values("cancelling_mcp_clients")


class _Stdio(anyio.AsyncFile[str]):
    def __init__(self, receipts: StdioReceipts) -> None:
        self._receipts = receipts

    async def readline(self) -> str:
        return await to_thread.run_sync(self._receipts.read, abandon_on_cancel=True)

    async def write(self, line: Any) -> int:
        await to_thread.run_sync(self._receipts.write, line)
        return len(line)

    async def flush(self) -> None:
        """`write` has flushed."""


def _settle(pending: _Pending, *, was_read: bool) -> None:
    """Mail that cannot be settled now becomes unread again by itself."""
    try:
        (mailbox.mark_read if was_read else mailbox.put_back)(pending.mail, pending.ids)
    except PanepalError as error:
        print(f"panepal: {error}", file=sys.stderr)


def serve(
    client: ToolClient | Dormant,
    instructions: str,
    on_listed: Callable[[], None] | None = None,
    duty: Duty | None = None,
) -> None:
    receipts = StdioReceipts()
    server = build_server(lambda _: client, instructions, receipts.expect, on_listed, duty)

    async def run() -> None:
        stdio = _Stdio(receipts)
        async with stdio_server(stdio, stdio) as (reader, writer), writer:
            await serve_sessions(server, reader, writer.clone)

    anyio.run(run)


_Incoming = SessionMessage | Exception


async def serve_sessions(
    server: Server[Any], incoming: AsyncIterable[_Incoming], new_writer: Callable[[], Any]
) -> None:
    """Start a new session when a client sends the older handshake after a probe.

    A client falls back to it if the probe is answered late, as on a busy machine. The `mcp` package
    would refuse, since it takes the protocol from the first request. A session closes its writer.
    """
    async with anyio.create_task_group() as sessions:

        def begin() -> ObjectSendStream[_Incoming]:
            session, reader = anyio.create_memory_object_stream[_Incoming]()
            options = server.create_initialization_options()
            sessions.start_soon(server.run, reader, new_writer(), options)
            return session

        session = begin()
        has_probed = False
        async for item in incoming:
            method = getattr(getattr(item, "message", None), "method", None)
            if method == "server/discover":
                has_probed = True
            elif method == "initialize" and has_probed:
                await session.aclose()
                session = begin()
                has_probed = False
            await session.send(item)
        await session.aclose()
