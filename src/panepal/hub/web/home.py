"""All that a login opens: one home's channels and teams. Pages reach data only through this."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from panepal.api.callers import PERSON
from panepal.api.mail import directory, history
from panepal.api.mail.connection import Connection
from panepal.api.mail.local import LocalConnection
from panepal.api.team.all_teams import TeamWatch
from panepal.api.team.session import P, R, TeamOperation
from panepal.errors import NotFound, PanepalError, did_you_mean
from panepal.host.ipc.address import TeamAddress, all_addresses
from panepal.host.ipc.client import connect_or_start
from panepal.host.tasks.record import board_path
from panepal.host.team.record import load_record
from panepal.host.team.summary import Need, TeamNeed, TeamSummary, needs_in, queue_of
from panepal.hub.client import joined
from panepal.mail.model.message import Message
from panepal.mail.store.layout import channel_names

# Each watch takes two threads, so only the channels that were used last get one.
_MOST_WATCHED = 8
_OTHERS_SECONDS = 10
_HOST_ANSWERS_WITHIN = 15

log = logging.getLogger(__name__)


class ConsoleHome:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path, self.environ = path, dict(environ)
        self.teams: Mapping[str, TeamSummary] = {}
        """The running teams. It is replaced and never changed, as pages render in threads."""
        self._listeners: set[asyncio.Event] = set()
        self._team_watch = TeamWatch(path, self._teams_changed)
        self._team_watch.open()
        self._last_used: list[str] = []
        self._needs_without_team: list[TeamNeed] = []
        self._troubles: dict[str, str] = {}
        self._one_scan, self._scan_is_due = asyncio.Lock(), asyncio.Event()
        self._follower: asyncio.Task[None] | None = None

    @property
    def needs(self) -> list[TeamNeed]:
        others = (one for one in self._needs_without_team if one.channel not in self.teams)
        return queue_of([*needs_in(self.teams.values()), *others])

    @property
    def troubles(self) -> dict[str, str]:
        """By channel, why it is not known what needs the person there."""
        of_teams = {name: team.trouble for name, team in self.teams.items() if team.trouble}
        return self._troubles | of_teams

    @property
    def channels(self) -> list[str]:
        """Those with a running team come first, and among equals the one that was used last."""
        known = dict.fromkeys([*self._last_used, *self.teams, *channel_names(self.path)])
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
        self, channel: str, operation: TeamOperation[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        address = self.address(channel)
        return await operation.ask_async(address, _HOST_ANSWERS_WITHIN, *args, **kwargs)

    def address(self, channel: str) -> TeamAddress:
        return TeamAddress(self.path, self.check_channel(channel))

    def channels_with_tasks(self) -> list[str]:
        return [one.channel for one in all_addresses(self.path) if board_path(one).exists()]

    @asynccontextmanager
    async def host_for_tasks(self, channel: str) -> AsyncIterator[None]:
        """For a stopped team, a host starts with no agents, and ends when this is left."""
        address = self.address(channel)
        if channel in self.teams:
            yield
            return
        saved = await asyncio.to_thread(load_record, address)
        if saved is None:
            raise NotFound(f"Channel {channel!r} has no tasks. Start one with 'panepal assign'.")
        options = {"project": saved.project, "flags": {}, "aim": "resume"}
        client = await asyncio.to_thread(connect_or_start, address, options, self.environ)
        with client.socket:
            yield

    async def refresh(self) -> None:
        await self._team_watch.loaded()
        await self._scan()

    def check_hosts(self) -> None:
        self._team_watch.check_hosts()

    @contextmanager
    def listening(self, changed: asyncio.Event) -> Iterator[None]:
        """The event is set whenever `teams` or `needs` has changed."""
        self._listeners.add(changed)
        self._follower = self._follower or asyncio.create_task(self._follow_channels())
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
            self._scan_is_due.set()
        self.teams = dict(self._team_watch.teams)
        self.notify()

    async def _follow_channels(self) -> None:
        """A channel with no running team has no host to say that a message waits for the person."""
        watches: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                self._scan_is_due.clear()
                await self._scan()
                wanted = [one for one in self._last_used if one not in self.teams][:_MOST_WATCHED]
                for channel in watches.keys() - wanted:
                    watches.pop(channel).cancel()
                for channel in set(wanted) - watches.keys():
                    mail = LocalConnection(self.path, channel)
                    watches[channel] = asyncio.create_task(follow_mail(mail, self._scan_is_due))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._scan_is_due.wait(), _OTHERS_SECONDS)
        finally:
            for watch in watches.values():
                watch.cancel()

    async def _scan(self) -> None:
        async with self._one_scan:
            found = await asyncio.to_thread(self._read_channels, set(self.teams))
            if found != (self._last_used, self._needs_without_team, self._troubles):
                self._last_used, self._needs_without_team, self._troubles = found
                self.notify()

    def _read_channels(self, running: set[str]) -> tuple[list[str], list[TeamNeed], dict[str, str]]:
        used, needs, troubles = {}, [], {}
        for channel in channel_names(self.path):
            try:
                mail = LocalConnection(self.path, channel, reach=())
                for summary in directory.channels(mail):
                    used[channel] = (
                        summary.last_activity.timestamp() if summary.last_activity else 0
                    )
                if channel not in running:
                    waiting = history.overview(mail).for_human
                    needs += [TeamNeed(channel, _need_of(message)) for message in waiting]
            except PanepalError as error:
                troubles[channel] = str(error)
        return sorted(used, key=used.__getitem__, reverse=True), needs, troubles


async def follow_mail(mail: Connection, changed: asyncio.Event) -> None:
    """Set the event once the watch is live, and at each change of the channel."""
    with suppress(PanepalError):  # Reading the channel meets the same fault, and shows it.
        async with aclosing(mail.changes(asyncio.Event())) as changes:
            async for _ in changes:
                changed.set()


def _need_of(message: Message) -> Need:
    return Need("message", message.sender, None, message.id, since=message.timestamp.timestamp())
