"""Keeps an open page current, by server-sent events.

Each stream begins with the whole of the page's main part, so a page that has lost its link has
caught up as soon as it is back. Later events carry only the lines that are new.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from panepal.agents.changes import LONGEST_WAIT
from panepal.agents.operations.screens import Screen, read_screen
from panepal.errors import PanepalError
from panepal.hub.server.calls import Waits
from panepal.hub.web.channel_watch import follow_mail
from panepal.hub.web.rendering import render_main
from panepal.hub.web.visit import Pane, View, Visit

# The page takes a longer silence for a lost link.
_PING_SECONDS = 5
_LEAST_REST_SECONDS = 0.02
_RETRY_SECONDS = 2


class Stream:
    def __init__(
        self, visit: Visit, make_view: Callable[[], Awaitable[View]], waits: Waits
    ) -> None:
        self._visit = visit
        self._make_view = make_view
        self._waits = waits
        self._changed = asyncio.Event()
        self._stop = asyncio.Event()
        self._followers: dict[str | Pane, asyncio.Task[None]] = {}
        self._sent: list[str] = []
        self._needs_sent: int | None = None
        self._is_polled = False

    async def events(self) -> AsyncIterator[bytes]:
        stopping = asyncio.create_task(self._stop.wait())
        stopping.add_done_callback(lambda _: self._changed.set())
        self._changed.set()
        try:
            with self._waits.including(self._stop), self._visit.home.listening(self._changed):
                while True:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._changed.wait(), _PING_SECONDS)
                    began = time.monotonic()
                    if self._stop.is_set():
                        return
                    is_due = self._changed.is_set() or self._is_polled
                    event = await self._update() if is_due else None
                    if not self._visit.login.is_valid:
                        yield _event("logged-out", None)
                        return
                    yield event or _event("ping", None)
                    await asyncio.sleep(max(_LEAST_REST_SECONDS, min(time.monotonic() - began, 1)))
        finally:
            for task in (stopping, *self._followers.values()):
                task.cancel()

    async def _update(self) -> bytes | None:
        self._changed.clear()
        try:
            view = await self._make_view()
        except PanepalError as error:
            self._needs_sent = None
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._changed.set)
            return _event("trouble", str(error))
        self._follow(view)
        self._is_polled = view.is_polled
        lines = (await asyncio.to_thread(render_main, view, self._visit)).split("\n")
        needs = len(self._visit.home.needs)
        if (lines, needs) == (self._sent, self._needs_sent):
            return None
        parts = delta(self._sent, lines)
        self._sent = lines
        self._needs_sent = needs
        return _event("main", {"parts": parts, "needs": needs})

    def _follow(self, view: View) -> None:
        for source in self._followers.keys() - {*view.channels, *view.screens}:
            self._followers.pop(source).cancel()
        for channel in set(view.channels) - self._followers.keys():
            mail = self._visit.home.mail(channel)
            self._followers[channel] = asyncio.create_task(follow_mail(mail, self._changed.set))
        for pane in view.screens.keys() - self._followers.keys():
            following = self._follow_screen(pane, view.screens[pane])
            self._followers[pane] = asyncio.create_task(following)

    async def _follow_screen(self, pane: Pane, first: Screen) -> None:
        known = self._visit.screens
        address = self._visit.home.address(pane.channel)
        known[pane] = first
        try:
            while True:
                seen = known[pane].version if pane in known else None
                try:
                    known[pane] = await read_screen.ask_async(
                        address, LONGEST_WAIT + _RETRY_SECONDS, pane.name, seen, LONGEST_WAIT
                    )
                except PanepalError:  # Rendering asks for the screen itself then, and tells why.
                    known.pop(pane, None)
                    self._changed.set()
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    if known[pane].version != seen:
                        self._changed.set()
        finally:
            known.pop(pane, None)


def delta(old: Sequence[str], new: Sequence[str]) -> list[str | list[int]]:
    """Each part is a new line, or the start and the end of a run of the old ones."""
    places = {line: place for place, line in enumerate(old)}
    parts: list[str | list[int]] = []
    for line in new:
        run = parts[-1] if parts else None
        if isinstance(run, list) and run[1] < len(old) and old[run[1]] == line:
            run[1] += 1
        else:
            parts.append([places[line], places[line] + 1] if line in places else line)
    return parts


def _event(name: str, data: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
