"""Puts a team's agents and tasks together, and passes each change on to the parts."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from panepal.agents.agent import RunningAgent
from panepal.agents.changes import Changes
from panepal.agents.planning import HarnessCatalog
from panepal.agents.pty.keeper_link import KeeperLink
from panepal.agents.record import AgentRecord
from panepal.agents.roster import Roster
from panepal.agents.supervisor import Supervisor
from panepal.agents.turns.model import Turn
from panepal.calls.callers import Caller
from panepal.config import Settings, load_settings
from panepal.config.consent import require_consent
from panepal.config.themes import theme_choices
from panepal.errors import TeamStopping
from panepal.ipc.address import TeamAddress, watchers_folder
from panepal.ipc.installation import HostCommand
from panepal.mail.operations import upkeep
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.fifo import notify_all
from panepal.tasks.board import TaskBoard
from panepal.tasks.checks_ahead import ChecksAhead
from panepal.tasks.fallback import Fallback
from panepal.tasks.pull_request_watch import PullRequestWatch
from panepal.tasks.runner import TaskRunner
from panepal.tasks.workplaces import TaskWorkplaces
from panepal.team import saved_teams
from panepal.team.last_look import LastLook
from panepal.team.needs import Need, NeedQueue, needs_of
from panepal.team.record import TeamRecord
from panepal.team.record_writer import RecordWriter
from panepal.team.themes import Themes
from panepal.terminal import Event, Terminal

_TURNS_FINISH_WITHIN = 2

log = logging.getLogger(__name__)


class TeamListener(Protocol):
    @property
    def watched_pane(self) -> str | None:
        """The pane that the user is looking at."""

    def team_changed(self) -> None: ...
    def mail_changed(self) -> None: ...
    def pane_drew(
        self, name: str, terminal: Terminal, rows: set[int], events: Sequence[Event]
    ) -> None: ...


class Team:
    def __init__(
        self,
        address: TeamAddress,
        mail: Connection,
        catalog: HarnessCatalog,
        record: TeamRecord,
        successor: HostCommand | None = None,
    ) -> None:
        """`mail` acts as panepal itself. The keeper runs `successor` if this process dies."""
        self.keeper = KeeperLink(address, successor)
        self.keeper.on_lost = self._keeper_ended
        self.address = address
        self.mail = mail
        self.record = record
        self.record_writer = RecordWriter(address, record)
        self.settings = self._load_settings(os.environ)
        self.changes = Changes()
        chosen = record.view.theme if record.view.theme in theme_choices(address.home) else None
        self.themes = Themes(address.home, chosen or self.settings.theme, self._theme_changed)
        self.supervisor = Supervisor(address, mail, record, self.settings, self)
        self.agents = Roster(address, record, catalog, self.supervisor, self.keeper, self)
        monitor = self.supervisor.monitor
        activity = self.supervisor.activity
        board = TaskBoard(
            address, record, self.agents, monitor, activity, self.consented_settings, self.changed
        )
        self.agents.workplaces = TaskWorkplaces(board)
        self.tasks = TaskRunner(board, self.settings)
        self._checks_ahead = ChecksAhead(self.tasks)
        self._fallback = Fallback(self.tasks, self.settings.fallback)
        self._pull_requests = PullRequestWatch(self.tasks)
        self.tasks.on_refresh.append(self._pull_requests.look_now)
        self.need_queue = NeedQueue(activity)
        self.last_look = LastLook(record, lambda: monitor.overview.latest, self._look_changed)
        self.listeners: list[TeamListener] = []
        """The windows, with the one that was used last at the end."""
        self._loop_guard = ExitStack()

    async def open(self) -> None:
        await asyncio.to_thread(upkeep.check_writable, self.mail)
        keeper = self.keeper
        keeper.find()
        home = self.address.home
        await asyncio.to_thread(saved_teams.end_marked, self.record, home, set(keeper.panes))
        guard = self.mail.guard(self.settings.loop_guard, keeper.note("guard").descriptor)
        keeper.keep("guard", True, await asyncio.to_thread(self._loop_guard.enter_context, guard))
        if keeper.was_found:
            await self._take_over()
        self.supervisor.monitor.open()
        self.themes.open()
        await self.agents.workplaces.follow_agents(self.record.seats)
        await self.tasks.open()
        self.tasks.run_in_background(self._checks_ahead.run())
        self.tasks.run_in_background(self._pull_requests.run())
        has_crashed = keeper.was_found and not keeper.was_handed_over
        # On a joined machine, a note would go to everyone on the hub's channel.
        if has_crashed and isinstance(self.mail, LocalConnection):
            await self.supervisor.activity.post_note(
                "panepal's host ended unexpectedly, and a new one has taken over. "
                f"The agents kept running. See {self.address.log}."
            )
        keeper.report_up()

    async def prepare_to_leave(self, successor: HostCommand) -> None:
        """The next host can take over at any moment, so this only spares it some repairs."""
        if self.changes.stopping.is_set():
            raise TeamStopping("The team is stopping. Try again in a moment.")
        self.keeper.announce_leaving(successor)
        await self.agents.wait_until_steady()
        with suppress(TimeoutError):
            async with asyncio.timeout(_TURNS_FINISH_WITHIN):
                await self.supervisor.turns.close()
                await self.supervisor.spending.close()
                await asyncio.shield(self.supervisor.activity.close())
        await self.record_writer.save()

    async def close(self) -> None:
        self.changes.stopping.set()
        self.changes.count()
        await self.tasks.close()
        await asyncio.gather(self.agents.close(), self.themes.close())
        self.need_queue.log_changes([])
        await self.supervisor.close()
        await asyncio.gather(self.record_writer.close(), self.supervisor.activity.close())
        await self.keeper.close()
        await asyncio.to_thread(self._loop_guard.close)

    @property
    def needs(self) -> list[Need]:
        supervisor = self.supervisor
        overview = supervisor.monitor.overview
        found = needs_of(self.agents.values(), supervisor.turns, overview, self.tasks.board.views())
        return self.need_queue.arrange(found)

    def changed(self) -> None:
        self.agents.shells.remove_ended()
        self.changes.count()
        if self.changes.stopping.is_set():
            return
        self.tasks.team_changed()
        self._checks_ahead.team_changed()
        self._pull_requests.team_changed()
        self._fallback.team_changed()
        self.supervisor.observe(self.agents, {each.watched_pane for each in self.listeners})
        self._log_changes()
        for listener in self.listeners:
            listener.team_changed()

    def mail_changed(self) -> None:
        self.changes.count()
        self.supervisor.deliver_mail(self.agents)
        self._fallback.team_changed()
        self.tasks.team_changed()
        if not self.changes.stopping.is_set():
            self._log_changes()
        for listener in self.listeners:
            listener.mail_changed()

    async def turn_ended(self, agent: AgentRecord, turn: Turn) -> None:
        await self.tasks.turn_ended(agent.name, turn)
        await self._fallback.note_turn(agent.harness, turn)

    def agent_drew(self, agent: RunningAgent) -> None:
        events = agent.terminal.take_events()
        if not agent.harness.wakeable:
            self.tasks.watch.pane_drew(agent.name)
        if self.listeners and (events or not agent.terminal.synchronized):
            rows = set() if agent.terminal.synchronized else agent.terminal.take_dirty()
            for listener in self.listeners:
                listener.pane_drew(agent.name, agent.terminal, rows, events)

    def consented_settings(self, environ: Mapping[str, str]) -> Settings:
        if self.changes.stopping.is_set():
            raise TeamStopping("The team is stopping. Try again in a moment.")
        settings = self._load_settings(environ)
        require_consent(self.address.home, settings)
        self.tasks.note_consent(settings)
        return settings

    def new_terminal(self, cols: int, rows: int) -> Terminal:
        palette = self.themes.theme.palette
        return Terminal(cols, rows, scrollback=self.settings.scrollback, palette=palette)

    def forget_addressees(self, names: Collection[str] | None = None) -> None:
        """Those, or else all. A draft that was begun for one must not go to everyone instead."""
        record = self.record
        if names is None:
            record.addressees = []
        elif not record.draft.strip():
            record.addressees = [name for name in record.addressees if name not in names]

    async def replace_saved_agents(self, agents: Sequence[AgentRecord]) -> list[str]:
        return await asyncio.to_thread(saved_teams.replace_saved_team, self.address, agents)

    async def save_agents(self) -> None:
        if self.agents and not self.changes.stopping.is_set():
            self.record.should_run = True
        with suppress(OSError):
            self.record.project_inode = Path(self.record.project).stat().st_ino
        await self.record_writer.save()
        notify_all(watchers_folder(self.address.home))

    def save_soon(self) -> None:
        self.record_writer.save_soon()

    def _load_settings(self, environ: Mapping[str, str]) -> Settings:
        project = Path(self.record.project)
        return load_settings(self.address.home, project, self.record.flags, environ)

    async def _take_over(self) -> None:
        if (background := self.keeper.note("background").value) is not None:
            self.themes.match_background(background)
        await self.agents.adopt(self.settings)
        if self.keeper.note("is_looked_at").value:  # The user has not been away.
            self.record.looked_at = time.time()
            self.record.seen_message = self.supervisor.monitor.overview.latest
            self._look_changed()

    def _keeper_ended(self) -> None:
        """Without it, no program can be started, and nobody learns when one ends."""
        log.error("The keeper has ended, so the team was stopped. Run 'panepal resume'.")
        self.changes.stopping.set()

    def _theme_changed(self) -> None:
        for agent in (*self.agents.values(), *self.agents.shells.panes.values()):
            agent.terminal.palette = self.themes.theme.palette
            agent.pane.send_replies()
        self.changed()

    def _look_changed(self) -> None:
        self.keeper.keep("is_looked_at", self.last_look.is_looking)
        self.save_soon()
        self.changed()

    def _log_changes(self) -> None:
        self.supervisor.report_failures(self.agents)
        self.need_queue.log_changes(self.needs)


@dataclass(frozen=True)
class TeamSession:
    """What an operation is called with. Those on agents or tasks see only their part of it."""

    team: Team
    caller: Caller
    report: Callable[[str], None] = lambda text: None
    """Sends the caller text about an operation that is still under way."""

    @property
    def agents(self) -> Roster:
        return self.team.agents

    @property
    def supervisor(self) -> Supervisor:
        return self.team.supervisor

    @property
    def tasks(self) -> TaskRunner:
        return self.team.tasks

    @property
    def changes(self) -> Changes:
        return self.team.changes
