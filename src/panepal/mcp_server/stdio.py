"""Serves one agent on stdin and stdout. Mail counts as read only once it has been written out."""

import json
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from anyio import to_thread
from mcp.server.stdio import stdio_server

from panepal.errors import PanepalError
from panepal.mcp_server.caller import Caller, Dormant, Handover
from panepal.mcp_server.server import build_server

# A cancellation can cross the result on its way, and then the mail is unread again.
_CROSSING_SECONDS = 1.0
# But some clients cancel every call once they have its result. These are known by the name that
# they give, since not only panes run them; any other shows it by doing so twice for the same mail.
_CANCEL_EVERY_CALL = ("opencode",)
_REMEMBERED = 256


@dataclass
class _Offer:
    caller: Caller
    ids: Sequence[str]
    written_at: float | None = None


class WireHandover(Handover):
    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._offers: dict[object, _Offer] = {}
        self._cancelled: list[object] = []
        self._repeated: set[str] = set()
        self._cancels_every_call = False

    def offer(self, request_id: str | int | None, caller: Caller, ids: Sequence[str]) -> None:
        if not ids:
            return
        with self._mutex:
            if str(request_id) in self._cancelled:
                caller.channel.put_back(caller.name, ids)
            else:
                self._offers[str(request_id)] = _Offer(caller, ids)

    def write(self, line: str) -> None:
        with self._mutex:
            sys.stdout.buffer.write(line.encode())
            sys.stdout.buffer.flush()
            now = time.monotonic()
            self._offers = {
                key: offer
                for key, offer in self._offers.items()
                if offer.written_at is None or now - offer.written_at < _CROSSING_SECONDS
            }
            if not any(offer.written_at is None for offer in self._offers.values()):
                return
            response = json.loads(line)
            offer = self._offers.get(str(response.get("id")))
            if offer and "method" not in response:
                offer.written_at = now
                channel = offer.caller.channel
                settle = channel.mark_read if "result" in response else channel.put_back
                _reporting(settle, offer.caller.name, offer.ids)

    def read(self) -> str:
        line = sys.stdin.buffer.readline().decode(errors="replace")
        if "cancelled" in line or "clientInfo" in line:
            # What is not well formed is the server's to answer.
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                        self.cancel(str(id))
                    case {"method": "initialize", "params": {"clientInfo": {"name": name}}}:
                        self._cancels_every_call = name in _CANCEL_EVERY_CALL
        return line

    def cancel(self, request_id: str) -> None:
        with self._mutex:
            self._cancelled = [*self._cancelled[-_REMEMBERED:], request_id]
            if (offer := self._offers.pop(request_id, None)) is None:
                return
            if offer.written_at is not None:
                if time.monotonic() - offer.written_at >= _CROSSING_SECONDS:
                    return
                self._cancels_every_call |= not self._repeated.isdisjoint(offer.ids)
                if self._cancels_every_call:
                    return
                self._repeated.update(offer.ids)
            _reporting(offer.caller.channel.put_back, offer.caller.name, offer.ids)


class _Wire(anyio.AsyncFile[str]):
    def __init__(self, handover: WireHandover) -> None:
        self._handover = handover

    async def readline(self) -> str:
        return await to_thread.run_sync(self._handover.read, abandon_on_cancel=True)

    async def write(self, line: Any) -> int:
        await to_thread.run_sync(self._handover.write, line)
        return len(line)

    async def flush(self) -> None:
        """`write` has flushed."""


def _reporting(settle: Callable[[str, Sequence[str]], None], name: str, ids: Sequence[str]) -> None:
    """Mail that cannot be settled now becomes unread again by itself."""
    try:
        settle(name, ids)
    except PanepalError as error:
        print(f"panepal: {error}", file=sys.stderr)


def serve(
    caller: Caller | Dormant, instructions: str, on_listed: Callable[[], None] | None = None
) -> None:
    handover = WireHandover()
    server = build_server(lambda _: caller, instructions, handover, on_listed)

    async def run() -> None:
        wire = _Wire(handover)
        async with stdio_server(wire, wire) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)
