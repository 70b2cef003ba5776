"""Keeps a team's overview of its channel fresh, without ever blocking the event loop."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from panepal.agents.hook_mail import SlashLines, slash_lines
from panepal.agents.plays import PlayRunner
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import Caller
from panepal.errors import PanepalError
from panepal.mail.model.types import Overview
from panepal.mail.operations import history, mailbox
from panepal.mail.operations.connection import Connection, MailOperation, P

_RETRY_SECONDS = 1.0
_QUICK_SECONDS = 2
# Mail is looked at as it comes, until so much has come that looking would slow its senders.
_LOOKS_AT_ONCE = 20
_LOOKS_A_SECOND = 5
_EMPTY = Overview(0, None, {}, {}, {}, (), ())
log = logging.getLogger(__name__)


class Throttle:
    """A token bucket."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._gap = 1 / per_second
        self._credit = (burst - 1) / per_second
        self._paid_until = 0.0

    def next_delay(self) -> float:
        """Count one run, and return the seconds that it should wait."""
        now = monotonic()
        start = max(self._paid_until, now)
        self._paid_until = start + self._gap
        return max(start - self._credit - now, 0.0)


class ChannelMonitor:
    def __init__(
        self, mail: Connection, names: Callable[[], list[str]], on_change: Callable[[], None]
    ) -> None:
        self.overview = _EMPTY
        self.slash_lines: SlashLines = {}
        self.revision = 0
        self.trouble: str | None = None
        """Why the store cannot be reached just now."""
        self.watch_trouble: str | None = None
        """Why new mail may be noticed late. Wakes go on."""
        self.play_runner: PlayRunner | None = None
        self.mail = mail
        self._names = names
        self._on_change = on_change
        self._reminders = WorkQueue()
        self._stop = asyncio.Event()
        self._refresh_lock = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None

    def open(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def close(self) -> None:
        self._stop.set()
        if self._watcher:
            await asyncio.gather(self._watcher, self._reminders.finish())

    async def refresh(self) -> None:
        async with self._refresh_lock:
            found = await asyncio.to_thread(self._look, self._names(), self.play_runner)
            self.overview, self.slash_lines = found
            self.revision += 1
            self.trouble = None
            self._on_change()

    def refresh_soon(self) -> "asyncio.Task[None]":
        """A store that cannot be reached becomes `trouble`, and is no error of the caller's."""

        async def refresh() -> None:
            try:
                await self.refresh()
            except PanepalError as error:
                self.trouble = str(error)
                self._on_change()

        return asyncio.create_task(refresh())

    async def refresh_if_quick(self) -> None:
        """A refresh may have to wait for the store's lock. Then the last overview is kept."""
        if not self.trouble:
            await asyncio.wait([self.refresh_soon()], timeout=_QUICK_SECONDS)

    async def run(
        self, operation: MailOperation[P, Any], caller: Caller, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """When this returns, the wakes and the windows know the operation's effect."""
        mail = self.mail.acting_as(caller)
        await asyncio.to_thread(lambda: operation(mail, *args, **kwargs))
        await self.refresh()

    def note_reminded(self, name: str, ids: Sequence[str]) -> None:
        mail = self.mail.acting_as(Caller.named(name))
        self._reminders.add(lambda: asyncio.to_thread(mailbox.note_reminded, mail, ids))

    def _look(
        self, names: list[str], play_runner: PlayRunner | None
    ) -> tuple[Overview, SlashLines]:
        if play_runner:
            play_runner.advance(names)
        overview = history.overview(self.mail, names)
        return overview, slash_lines(self.mail, overview, self.slash_lines)

    async def _watch(self) -> None:
        throttle = Throttle(_LOOKS_AT_ONCE, _LOOKS_A_SECOND)
        while not self._stop.is_set():
            try:
                async for watch_trouble in self.mail.changes(self._stop):
                    self.watch_trouble = watch_trouble
                    await self.refresh()
                    await asyncio.sleep(throttle.next_delay())
            except Exception as error:  # Whatever it is, wakes must go on once it has passed.
                if str(error) != self.trouble and not isinstance(error, PanepalError):
                    log.exception("Watching the channel failed")
                self.trouble = str(error) or type(error).__name__
                self._on_change()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), _RETRY_SECONDS)
