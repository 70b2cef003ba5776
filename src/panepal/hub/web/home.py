"""All that a login opens: one home's channels and teams. Pages reach data only through this."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from panepal.calls.callers import PERSON
from panepal.errors import NotFound, did_you_mean
from panepal.hub.client import joined
from panepal.hub.web.channel_watch import ChannelState, ChannelWatch
from panepal.hub.web.diffs import RecentDiffs
from panepal.hub.web.progress import Progress
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import connect_or_start
from panepal.ipc.operation import P, R, TeamOperation
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store import workspaces
from panepal.team.record import load_record, record_path
from panepal.views.all_teams import TeamWatch
from panepal.views.team_view import TeamNeed, TeamView, needs_in, queue_of

_HOST_ANSWERS_WITHIN = 15

log = logging.getLogger(__name__)


class ConsoleHome:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path = path
        self.environ = dict(environ)
        self.workspace = workspaces.of_home(path).name
        self.teams: Mapping[str, TeamView] = {}
        """The running teams. It is replaced and never changed, as pages render in threads."""
        self.progress = Progress(self.notify)
        self.diffs = RecentDiffs()
        self._listeners: set[asyncio.Event] = set()
        self._team_watch = TeamWatch(path, self._teams_changed)
        self._team_watch.open()
        self._channel_watch = ChannelWatch(path, lambda: self.teams, self.notify)
        self._follower: asyncio.Task[None] | None = None

    @property
    def needs(self) -> list[TeamNeed]:
        states = self._without_team.items()
        others = (TeamNeed(name, need) for name, state in states for need in state.needs)
        return queue_of([*needs_in(self.teams.values()), *others])

    @property
    def troubles(self) -> dict[str, str]:
        """By channel, why it is not known what needs the user there."""
        return {name: one.trouble for name, one in self._by_channel.items() if one.trouble}

    @property
    def paused(self) -> dict[str, str]:
        """By channel, the reason for a pause that is not among the needs."""
        return {
            name: one.pause_reason
            for name, one in self._by_channel.items()
            if one.pause_reason and not any(need.kind in ("loop", "budget") for need in one.needs)
        }

    @property
    def _by_channel(self) -> dict[str, ChannelState | TeamView]:
        return {**self._without_team, **self.teams}

    @property
    def _without_team(self) -> dict[str, ChannelState]:
        states = self._channel_watch.states
        return {name: state for name, state in states.items() if name not in self.teams}

    @property
    def channels(self) -> list[str]:
        """Those with a running team come first, and among equals the one that was used last."""
        known = dict.fromkeys([*self._channel_watch.states, *self.teams])
        return sorted(known, key=lambda name: name not in self.teams)

    def check_channel(self, channel: str) -> str:
        if channel not in (known := self.channels):
            hint = did_you_mean(channel, known) or " It may have been renamed or removed."
            raise NotFound(f"There is no channel {channel[:70]!r}.{hint}")
        return channel

    def mail(self, channel: str) -> Connection:
        """This never creates a channel."""
        remote = joined.connect(self.path, self.check_channel(channel), PERSON, log.info)
        return remote or LocalConnection(self.path, channel)

    def any_mail(self) -> Connection:
        """For the operations that are about all channels."""
        return LocalConnection(self.path, "console")

    async def ask(
        self,
        channel: str,
        operation: TeamOperation[Any, P, R],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R:
        address = self.address(channel)
        return await operation.ask_async(address, _HOST_ANSWERS_WITHIN, *args, **kwargs)

    def address(self, channel: str) -> TeamAddress:
        return TeamAddress(self.path, self.check_channel(channel))

    def channels_with_team(self) -> list[str]:
        return [one.channel for one in all_addresses(self.path) if record_path(one).exists()]

    def project_of(self, channel: str) -> str:
        """This blocks."""
        if (saved := load_record(self.address(channel))) is None:
            raise NotFound(f"Channel {channel!r} has no tasks. Start one with 'panepal assign'.")
        return saved.project

    async def ask_any_team(
        self,
        channel: str,
        operation: TeamOperation[Any, P, R],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R:
        """For a stopped team, a host starts with no agents, and ends again if none is started.

        There is no time limit, since git and the project's hooks may be slow.
        """
        address = self.address(channel)
        project = await asyncio.to_thread(self.project_of, channel)
        client = await asyncio.to_thread(connect_or_start, address, self.environ, project)
        with client.socket:
            return await operation.ask_async(address, None, *args, **kwargs)

    async def refresh(self) -> None:
        await self._team_watch.loaded()
        await self._channel_watch.refresh()

    def close(self) -> None:
        self._team_watch.close()

    def check_hosts(self) -> None:
        self._team_watch.check_hosts()

    @contextmanager
    def listening(self, changed: asyncio.Event) -> Iterator[None]:
        """The event is set whenever `teams` or `needs` has changed."""
        self._listeners.add(changed)
        self._follower = self._follower or asyncio.create_task(self._channel_watch.follow())
        try:
            yield
        finally:
            self._listeners.discard(changed)
            if not self._listeners and self._follower:
                self._follower.cancel()
                self._follower = None

    def notify(self) -> None:
        for changed in self._listeners:
            changed.set()

    def _teams_changed(self) -> None:
        if self.teams.keys() != self._team_watch.teams.keys():
            self._channel_watch.teams_changed()
        self.teams = dict(self._team_watch.teams)
        self.notify()
