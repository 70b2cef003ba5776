"""When each channel was last used, and its messages for the user.

A channel with no running team has no host to tell of those. Each is read apart from the others,
since one whose long history has to be indexed first must hold up no page.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from panepal.agents.turns.model import asks_something
from panepal.errors import PanepalError
from panepal.mail.model.message import Message
from panepal.mail.operations import directory, history
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.layout import channel_names
from panepal.team.needs import Need

# Each watch takes two threads, so only the channels that were used last get one.
_MOST_WATCHED = 8
_OTHERS_SECONDS = 10
_PAGE_WAITS_SECONDS = 1.0
_READERS = 3


@dataclass(frozen=True)
class ChannelState:
    last_used: float = 0
    needs: tuple[Need, ...] = ()
    trouble: str | None = None
    pause_reason: str | None = None


_NOT_READ_YET = ChannelState(trouble="Its history is still loading. This page will update.")


class ChannelWatch:
    def __init__(
        self, home: Path, running: Callable[[], Collection[str]], on_change: Callable[[], None]
    ) -> None:
        self.states: Mapping[str, ChannelState] = {}
        """The one that was used last comes first. It is replaced, and never changed."""
        self._home = home
        self._running = running
        self._on_change = on_change
        self._readers: dict[str, asyncio.Task[None]] = {}
        self._due: set[str] = set()
        self._threads = ThreadPoolExecutor(_READERS)
        self._look_again = asyncio.Event()

    async def refresh(self) -> None:
        """Read every channel again. One that was slow last time is not waited for."""
        names = channel_names(self._home)
        self._set({name: self.states.get(name, _NOT_READ_YET) for name in names})
        slow = {name for name in self._readers if self.states.get(name) is _NOT_READ_YET}
        readers = {name: self._read_soon(name) for name in names}
        if awaited := [task for name, task in readers.items() if name not in slow]:
            await asyncio.wait(awaited, timeout=_PAGE_WAITS_SECONDS)

    def teams_changed(self) -> None:
        self._look_again.set()

    async def follow(self) -> None:
        """Keep `states` current until this is cancelled."""
        watches: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                self._look_again.clear()
                wanted = [one for one in self.states if one not in self._running()][:_MOST_WATCHED]
                for name in watches.keys() - wanted:
                    watches.pop(name).cancel()
                for name in set(wanted) - watches.keys():
                    mail = LocalConnection(self._home, name)
                    read = partial(self._read_soon, name)
                    watches[name] = asyncio.create_task(follow_mail(mail, read))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._look_again.wait(), _OTHERS_SECONDS)
                await self.refresh()
        finally:
            for watch in watches.values():
                watch.cancel()

    def _read_soon(self, name: str) -> asyncio.Task[None]:
        self._due.add(name)
        if name not in self._readers:
            self._readers[name] = asyncio.create_task(self._read_while_due(name))
        return self._readers[name]

    async def _read_while_due(self, name: str) -> None:
        try:
            while name in self._due:
                self._due.remove(name)
                read = partial(_state_of, self._home, name, name in self._running())
                state = await asyncio.get_running_loop().run_in_executor(self._threads, read)
                if name in self.states:
                    self._set({**self.states, name: state})
        finally:
            del self._readers[name]

    def _set(self, states: Mapping[str, ChannelState]) -> None:
        before = self.states
        self.states = dict(sorted(states.items(), key=lambda pair: -pair[1].last_used))
        if _shown(before) != _shown(self.states):
            self._on_change()


def _shown(states: Mapping[str, ChannelState]) -> list[object]:
    return [(name, replace(state, last_used=0)) for name, state in states.items()]


async def follow_mail(mail: Connection, on_change: Callable[[], object]) -> None:
    """Call back once the watch is live, and at each change of the channel."""
    with suppress(PanepalError):  # Reading the channel meets the same fault, and shows it.
        async with aclosing(mail.changes(asyncio.Event())) as changes:
            async for _ in changes:
                on_change()


def _state_of(home: Path, name: str, has_team: bool) -> ChannelState:
    mail = LocalConnection(home, name, reach=())
    try:
        times = [one.last_activity for one in directory.channels(mail) if one.name == name]
        overview = history.overview(mail) if times and not has_team else None
    except PanepalError as error:
        return ChannelState(trouble=str(error))
    last_used = max((when.timestamp() for when in times if when), default=0)
    if overview is None:
        return ChannelState(last_used)
    reason = overview.pause.reason if overview.pause else None
    return ChannelState(last_used, tuple(map(_need_of, overview.for_human)), pause_reason=reason)


def _need_of(message: Message) -> Need:
    since = message.timestamp.timestamp()
    asks = asks_something(message)
    return Need("message", message.sender, None, message.id, since=since, is_question=asks)
