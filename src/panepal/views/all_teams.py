"""The summaries of all of a home's running teams. Each host is asked apart from the others."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from panepal.errors import NotFound, PanepalError, StorageError
from panepal.ipc.address import TeamAddress, all_addresses, watchers_folder
from panepal.ipc.client import HostUnresponsive
from panepal.mail.store.fifo import Fifo
from panepal.paths import make_private_folder
from panepal.team.record import load_record
from panepal.views.operations.overview import SUMMARY_WAIT, summary
from panepal.views.team_view import TeamNeed, TeamView, needs_in

ANSWER_WITHIN = 2.0
_LOOK_ANYWAY_AFTER = 60.0
_RETRY_SECONDS = 0.2


class SavedTeam(NamedTuple):
    channel: str
    project: str
    agents: list[str]


def saved_teams(home: Path) -> list[SavedTeam]:
    """Both the running ones and those that can be resumed."""
    teams = []
    for address in all_addresses(home):
        with suppress(PanepalError):  # `ls` says what is wrong with a damaged one.
            if (record := load_record(address)) and record.seats:
                names = [agent.name for agent in record.seats]
                teams.append(SavedTeam(address.channel, record.project, names))
    return teams


async def read_teams(home: Path) -> list[TeamView]:
    addresses = await asyncio.to_thread(all_addresses, home)
    return [team for team in await asyncio.gather(*map(read_team, addresses)) if team]


async def read_team(address: TeamAddress) -> TeamView | None:
    """None if no team is running there."""
    try:
        team = (await summary.ask_async(address, ANSWER_WITHIN)).team
    except NotFound:
        return None
    except PanepalError as error:
        return await _in_trouble(address, None, error)
    return team if team.agents else None


class TeamWatch:
    """Keeps `teams` current. A host answers when its team changes, and says when it starts."""

    def __init__(self, home: Path, on_change: Callable[[], None], without: str = "") -> None:
        """`without` is a channel to leave out."""
        self.teams: dict[str, TeamView] = {}
        self._home = home
        self._on_change = on_change
        self._without = without
        self._followers: dict[str, asyncio.Task[None]] = {}
        self._first_answers: dict[str, asyncio.Event] = {}
        self._look_again: set[str] = set()
        self._has_looked = asyncio.Event()
        self._finder: asyncio.Task[None] | None = None

    @property
    def needs(self) -> list[TeamNeed]:
        return needs_in(self.teams.values())

    def open(self) -> None:
        self._finder = _start(self._find_teams())

    def close(self) -> None:
        for task in (self._finder, *self._followers.values()):
            if task:
                task.cancel()

    async def loaded(self, seconds: float = ANSWER_WITHIN + 1) -> None:
        """Wait, for at most that long, until each team has answered once or failed to."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_looked.wait()
                for answered in list(self._first_answers.values()):
                    await answered.wait()

    def check_hosts(self) -> None:
        """Ask each host anew. A frozen one cannot otherwise be told from a quiet one."""
        for channel, follower in list(self._followers.items()):
            if not follower.done():
                follower.cancel()
                self._followers[channel] = _start(self._follow(TeamAddress(self._home, channel)))

    async def _find_teams(self) -> None:
        folder = watchers_folder(self._home)
        loop = asyncio.get_running_loop()
        with suppress(StorageError):  # In a home that is read-only, new teams are found late.
            make_private_folder(folder)
        fifo = Fifo(folder)
        waiter = ThreadPoolExecutor(1)
        try:
            while True:
                for address in await asyncio.to_thread(all_addresses, self._home):
                    self._keep_following(address)
                self._has_looked.set()
                await loop.run_in_executor(waiter, fifo.wait, _LOOK_ANYWAY_AFTER)
                fifo.reopen_if_deleted()
        finally:
            fifo.wake()
            waiter.shutdown()
            fifo.close()

    def _keep_following(self, address: TeamAddress) -> None:
        channel = address.channel
        if channel == self._without:
            return
        self._look_again.add(channel)
        if channel not in self._followers or self._followers[channel].done():
            self._first_answers.setdefault(channel, asyncio.Event())
            self._followers[channel] = _start(self._follow(address))

    async def _follow(self, address: TeamAddress) -> None:
        channel = address.channel
        digest = None
        within = ANSWER_WITHIN
        while True:
            self._look_again.discard(channel)
            try:
                answer = await summary.ask_async(address, within, digest)
                # A waiting call would keep a host alive that has no agents.
                team = answer.team if answer.team.agents else None
                digest = answer.digest
            except NotFound:
                team = None
                digest = None
            except PanepalError as error:
                self._set(channel, await _in_trouble(address, self.teams.get(channel), error))
                is_frozen = isinstance(error, HostUnresponsive)
                digest = None
                await asyncio.sleep(_RETRY_SECONDS if is_frozen else ANSWER_WITHIN * 5)
                within = SUMMARY_WAIT
                continue
            self._set(channel, team)
            if team is None and channel not in self._look_again:
                return
            digest = digest if team else None
            within = SUMMARY_WAIT + ANSWER_WITHIN

    def _set(self, channel: str, team: TeamView | None) -> None:
        before = self.teams.pop(channel, None)
        if team:
            self.teams = dict(sorted({**self.teams, channel: team}.items()))
        self._first_answers[channel].set()
        if before or team:
            self._on_change()


async def _in_trouble(address: TeamAddress, last: TeamView | None, error: PanepalError) -> TeamView:
    if last is None:
        last = TeamView(address.channel, "")
        with suppress(PanepalError):
            if record := await asyncio.to_thread(load_record, address):
                last = replace(last, project=record.project)
    return replace(last, trouble=str(error))


def _start(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    # The caller's context may be a window's, which the task would keep alive.
    return asyncio.create_task(work, context=contextvars.Context())
