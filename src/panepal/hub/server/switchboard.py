"""Wakes only those waiting calls that have mail, so one message does not stir them all."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import PanepalError
from panepal.mail import LocalChannel

# An agent that waits in a loop is away for a moment between its calls.
_LINGER_SECONDS = 30
_RETRY_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Listener:
    name: str | None  # None hears of every change.
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class _Line:
    """One channel's watch, and who listens to it."""

    def __init__(self, channel: LocalChannel) -> None:
        self.listeners: set[_Listener] = set()
        self.stop = asyncio.Event()
        self.hang_up: asyncio.TimerHandle | None = None
        self._channel = channel
        self.task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while not self.stop.is_set():
            try:
                async with aclosing(self._channel.changes(self.stop)) as changes:
                    async for _ in changes:
                        await self._tell()
            except (PanepalError, OSError) as error:
                log.warning("%s", error)
                for listener in self.listeners:
                    listener.changed.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.stop.wait(), _RETRY_SECONDS)

    async def _tell(self) -> None:
        listeners = list(self.listeners)
        for listener in listeners:
            if listener.name is None:
                listener.changed.set()
        if names := list({listener.name for listener in listeners if listener.name}):
            unread = (await asyncio.to_thread(self._channel.overview, names)).unread
            for listener in listeners:
                if listener.name and unread[listener.name]:
                    listener.changed.set()


class Switchboard:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._lines: dict[str, _Line] = {}
        self._is_closed = False

    async def changes(
        self, channel: str, name: str | None, stop: asyncio.Event
    ) -> AsyncGenerator[None, None]:
        """As `Channel.changes`, but with a name only while it has unread mail.

        A line that has only just been opened misses nothing: it looks once its watch is live.
        """
        if self._is_closed:
            return
        if channel not in self._lines:
            self._lines[channel] = _Line(LocalChannel(self._home, channel))
        line, listener = self._lines[channel], _Listener(name)
        if line.hang_up:
            line.hang_up.cancel()
        line.listeners.add(listener)
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: listener.changed.set())
        try:
            while not (stop.is_set() or self._is_closed):
                listener.changed.clear()
                yield
                await listener.changed.wait()
        finally:
            stopping.cancel()
            line.listeners.discard(listener)
            if not (line.listeners or self._is_closed):
                line.hang_up = asyncio.get_running_loop().call_later(
                    _LINGER_SECONDS, lambda: self._lines.pop(channel).stop.set()
                )

    async def close(self) -> None:
        """Every waiting call ends as if its time were up."""
        self._is_closed = True
        for line in self._lines.values():
            line.stop.set()
            for listener in line.listeners:
                listener.changed.set()
        await asyncio.gather(*(line.task for line in self._lines.values()))
