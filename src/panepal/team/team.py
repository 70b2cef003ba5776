"""A team's state, and the changes to it that take several steps. `api.team` decides who may."""

import asyncio
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from panepal.agent_spec import AgentSpec
from panepal.agents.agent import RunningAgent
from panepal.agents.planning import (
    HarnessCatalog,
    check_lead,
    check_may_start,
    check_startable,
    records_for,
)
from panepal.agents.roster import Roster
from panepal.agents.spending import Spending
from panepal.agents.turn_ends import TurnEnds
from panepal.agents.turns.steering import Effect
from panepal.calls.callers import PERSON, Caller, Role
from panepal.config import Settings, load_settings
from panepal.config.consent import require_consent
from panepal.config.themes import theme_choices
from panepal.errors import NotFound, PanepalError, did_you_mean
from panepal.harness import Harness
from panepal.harness.turn_events import TurnEvent
from panepal.ipc.address import TeamAddress, watchers_folder
from panepal.mail.operations import task_mail, upkeep
from panepal.mail.operations.connection import Connection
from panepal.mail.store.fifo import notify_all
from panepal.team.activity import ActivityLog
from panepal.team.channel_monitor import ChannelMonitor
from panepal.team.failure_notices import FailureNotices
from panepal.team.last_look import LastLook
from panepal.team.leftovers import end_marked
from panepal.team.login import Login
from panepal.team.plays import Plays
from panepal.team.quick_shells import QuickShells
from panepal.team.record import AgentRecord, TeamRecord, record_path
from panepal.team.record_writer import RecordWriter
from panepal.team.resume_notes import inode_of, load_notes, notes_path
from panepal.team.starting import start_all
from panepal.team.stop_all import StopAll
from panepal.team.tasks import landing, own_work
from panepal.team.tasks.board import TaskBoard
from panepal.team.tasks.lead import check_may_start_agents, choosing_lead
from panepal.team.themes import Themes
from panepal.terminal import Event, Terminal
from panepal.views.needs import NeedQueue, needs_of
from panepal.views.summary import Need

log = logging.getLogger(__name__)


class TeamListener(Protocol):
    @property
    def watched_pane(self) -> str | None:
        """The pane that the person is looking at."""

    def team_changed(self) -> None: ...
    def mail_changed(self) -> None: ...
    def pane_drew(
        self, name: str, terminal: Terminal, rows: set[int], events: Sequence[Event]
    ) -> None: ...


class Team:
    def __init__(
        self, address: TeamAddress, mail: Connection, catalog: HarnessCatalog, record: TeamRecord
    ) -> None:
        """`mail` acts as panepal itself."""
        self.address = address
        self.mail = mail
        self.catalog = catalog
        self.record = record
        self.notes = load_notes(address)
        self.record_writer = RecordWriter(
            {record_path(address): record.encode, notes_path(address): self.notes.encode}
        )
        self.login = Login(address)
        self.activity = ActivityLog(mail)
        self.settings = self._load_settings(os.environ)
        chosen = record.view.theme if record.view.theme in theme_choices(address.home) else None
        self.themes = Themes(address.home, chosen or self.settings.theme, self._theme_changed)
        self.tasks = TaskBoard(self)
        self.roster = Roster(address, mail, self, self._new_terminal, self.tasks)
        self.monitor = ChannelMonitor(mail, lambda: self._settled_names, self._mail_changed)
        monitor = self.monitor
        settings = self.settings
        self.turns = TurnEnds(
            address,
            mail,
            monitor,
            self.activity,
            self.notes,
            self.record_writer.save_soon,
            settings.auto_continue,
            self.changed,
        )
        self.spending = Spending(address, mail, self.notes, monitor, settings, self._notes_changed)
        self._plays = Plays(address.home, mail, record, monitor)
        self.stop_all = StopAll(monitor)
        self._failure_notices = FailureNotices(mail)
        self.removed: set[str] = set()
        self.need_queue = NeedQueue()
        self.last_look = LastLook(self.notes, lambda: monitor.overview.latest, self._notes_changed)
        self.shells = QuickShells(address, self, self._new_terminal)
        self.listeners: list[TeamListener] = []
        """The windows, with the one that was used last at the end."""
        self.revision = 0
        """Grows with each change that the listeners are told of."""
        self.stopping = asyncio.Event()
        self._settled_names: list[str] = []
        """The agents' names as of the last finished change. Stopping the team keeps them."""
        self.has_run = False
        """Whether this host has had an agent. One that only serves a command has not."""
        self._running: set[str] = set()
        """The agents in mid-turn. Stopping the team keeps them too."""
        self._loop_guard = ExitStack()
        self._change_lock = asyncio.Lock()
        self._next_change = asyncio.Event()

    async def open(self) -> None:
        await asyncio.to_thread(upkeep.check_writable, self.mail)
        await asyncio.to_thread(end_marked, self.record, self.address.home)
        guard = self.mail.guard(self.settings.loop_guard)
        await asyncio.to_thread(self._loop_guard.enter_context, guard)
        self.monitor.open()
        self.themes.open()
        await own_work.follow_agents(self.tasks, self.record.seats)
        await landing.recover(self.tasks)
        self.tasks.open()

    async def close(self) -> None:
        self.stopping.set()
        self._count_change()
        await self.tasks.close()
        async with self._change_lock:
            leaving = map(self.roster.remove, list(self.agents))
            await asyncio.gather(*leaving, self.themes.close(), self.shells.close())
            for part in (self.turns, self.spending, self._failure_notices, self.monitor):
                await part.close()
            self.activity.observe({}, [])
            for name in self._settled_names:
                self.activity.record("agent_stopped", name=name)
            self.login.close()
            await asyncio.gather(self.record_writer.close(), self.activity.close())
            await asyncio.to_thread(self._loop_guard.close)

    @property
    def agents(self) -> Mapping[str, RunningAgent]:
        return self.roster.agents

    def agent(self, name: str) -> RunningAgent:
        if agent := self.agents.get(name.lower()):
            return agent
        hint = did_you_mean(name, self.agents) or f" It has: {', '.join(self.agents)}."
        raise NotFound(f"This team has no pane named {name!r}.{hint}")

    @property
    def needs(self) -> list[Need]:
        cut_off = [
            Need("cut_off", f"{name}'s last turn was cut off when the team stopped", name)
            for name in self.agents
            if name in self.turns.cut_off
        ]
        agents = self.agents.values()
        overview = self.monitor.overview
        needs = needs_of(agents, overview, self.turns.last, self.tasks.snapshots())
        return self.need_queue.arrange(needs + cut_off)

    @property
    def busy(self) -> list[str]:
        """The agents in mid-turn. After a stop, these are the ones whose turn it cut off."""
        return [name for name in self._settled_names if name in self._running]

    def person_typed_to(self, name: str) -> None:
        if name in self.turns.cut_off:
            self.turns.cut_off.remove(name)
            self.changed()
        self.mark_seen(name)

    def mark_seen(self, name: str) -> None:
        agent = self.agents.get(name)
        if agent and not agent.delivery.has_turn_running and not self.turns.last(agent).is_seen:
            self.turns.last(agent).is_seen = True
            self.changed()

    async def next_change(self) -> None:
        await self._next_change.wait()

    async def add(
        self,
        specs: Sequence[AgentSpec],
        environ: Mapping[str, str],
        *,
        task: str | None = None,
        play: str | None = None,
        lead: str | None = None,
        caller: Caller = PERSON,
    ) -> list[str]:
        """Start all of the agents, or none."""
        check_may_start_agents(self.tasks, caller)
        async with self._change_lock:
            settings = self.consented_settings(environ)
            harnesses = [self.catalog.find(spec.harness, settings) for spec in specs]
            project = Path(self.record.project)
            promised = await self.tasks.names_to_avoid(specs)
            records = records_for(specs, harnesses, self.agents, project, promised)
            for spec, record, harness in zip(specs, records, harnesses, strict=True):
                check_may_start(caller, harness, spec.yolo, spec.args)
                check_startable(record, harness, environ)
            if play:
                self._plays.check_none_is_under_way()
            progress, cast = self._plays.prepare(play, records, task) if play else (None, None)
            lead = check_lead(lead or (cast.lead if cast else None), records, caller)
            for spec, record in zip(specs, records, strict=True):
                if spec.worktree:
                    place = self.address, record.name, Path(record.folder)
                    record.folder = str(await asyncio.to_thread(own_work.open_own_worktree, *place))
            first = not self.agents
            if not self.has_run:
                self.spending.start_afresh()
                self.notes.addressees = []
            self._note_caller(caller, environ)
            with choosing_lead(self.tasks, lead, is_new_team=not self.has_run):
                await start_all(self, records, harnesses, environ, task, caller)
            try:
                if first or progress:
                    await self._plays.abandon()
                    self._plays.run(progress)
            finally:
                await self._roster_changed()
            if progress and cast and cast.reviewed:
                await own_work.begin_review(self.tasks, cast.reviewed, progress.run)
        return [record.name for record in records]

    def plan_agent(
        self, spec: AgentSpec, promised: Sequence[str], environ: Mapping[str, str]
    ) -> str:
        """Check that the agent could start, and return the name that it would get."""
        harness = self.catalog.find(spec.harness, self.consented_settings(environ))
        (record,) = records_for([spec], [harness], self.agents, Path(self.record.project), promised)
        check_startable(record, harness, environ)
        return record.name

    async def resume(self, environ: Mapping[str, str], *, caller: Caller = PERSON) -> list[str]:
        """An agent that cannot start gets a pane that says why, unless none can start."""
        async with self._change_lock:
            if self.agents:
                return list(self.agents)
            if not (records := self.record.seats):
                raise NotFound(
                    f"Channel {self.address.channel!r} has no stopped team. See 'panepal ls'."
                )
            settings = self.consented_settings(environ)
            names = [record.name for record in records]
            self._note_caller(caller, environ)
            environ = self.login.for_pane(environ)
            failures = []
            for record in records:
                try:
                    harness = self.catalog.find(record.harness, settings)
                    check_may_start(caller, harness, record.yolo, record.args)
                    await self._prepare_again(record, harness, environ)
                    await self.roster.start(record, harness, environ, names, resume=True)
                except PanepalError as error:
                    failures.append(error)
                    self.roster.show_failure(record, error, environ)
            if len(failures) == len(records):
                await asyncio.gather(*map(self.roster.remove, names))
                raise failures[0]
            self.turns.cut_off = set(self.notes.busy) & set(names)
            self._plays.run(self.record.play)
            await self._roster_changed()
        return list(self.agents)

    async def remove(self, name: str, *, may_return: bool = False) -> None:
        async with self._change_lock:
            name = self.agent(name).name
            await self.roster.remove(name)
            self.turns.cut_off.discard(name)
            self.removed.add(name)
            try:
                if not may_return:
                    await self.roster.leave_channel(name)
            except PanepalError as error:
                raise PanepalError(
                    f"{name} was ended, but is still on the channel and gets its mail. {error}"
                ) from error
            finally:
                await self._roster_changed()

    async def remove_those_in(self, folder: Path, owner: str | None = None) -> None:
        """The folder is about to go. A stopped team must not bring its agents back either.

        `owner` is the task's own agent, which may have been removed from the team before.
        """
        await self.shells.remove_those_in(folder)
        inside = [one for one in self.record.seats if Path(one.folder).is_relative_to(folder)]
        names = [agent.name for agent in inside]
        if owner and all(agent.name != owner for agent in self.record.seats):
            names.append(owner)
        for agent in inside:
            if agent.name in self.agents:
                await self.remove(agent.name, may_return=True)
            else:
                self.record.seats.remove(agent)
        # A draft that was begun for one of them must not go to everyone instead.
        if not self.record.draft.strip():
            self.notes.addressees = [one for one in self.notes.addressees if one not in names]
        await self.record_writer.save()
        for name in names:
            try:
                await asyncio.to_thread(task_mail.end_agent, self.mail, name)
            except PanepalError as error:  # It has ended, so its folder can still go.
                log.warning("%s may still be listed and get mail: %s", name, error)
        await self.monitor.refresh_soon()
        self.changed()

    async def restart(self, name: str, *, fresh: bool = False, caller: Caller = PERSON) -> None:
        async with self._change_lock:
            old = self.agent(name)
            settings = self.consented_settings(old.environ)
            harness = self.catalog.find(old.record.harness, settings)
            if old.start_error:  # Its start may be one that `resume` has refused this caller.
                check_may_start(caller, harness, old.record.yolo, old.record.args)
            await self._prepare_again(old.record, harness, old.environ)
            await self.roster.end_program(old)
            environ = self.login.for_pane(old.environ)
            try:
                await self.roster.start(
                    old.record, harness, environ, [*self.agents], resume=not fresh
                )
                self.activity.record("agent_started", name=old.name, harness=harness.name)
            except PanepalError as error:
                self.roster.show_failure(old.record, error, old.environ)
                raise
            finally:
                await self._roster_changed()

    def changed(self) -> None:
        self.shells.remove_ended()
        self._count_change()
        if self.stopping.is_set():
            return
        self.tasks.team_changed()
        self.turns.observe(self.agents.values(), {each.watched_pane for each in self.listeners})
        if self._settled_names:
            self._running = {
                name for name, agent in self.agents.items() if agent.delivery.has_turn_running
            }
            if (busy := sorted(self._running | self.turns.cut_off)) != self.notes.busy:
                self.notes.busy = busy
                self.record_writer.save_soon()
        self._log_changes()
        for listener in self.listeners:
            listener.team_changed()

    def agent_was_reminded(self, name: str, ids: Sequence[str]) -> None:
        self.monitor.note_reminded(name, ids)
        self.turns.note_reminded(name, ids)

    def turn_had_effect(self, agent: RunningAgent, effect: Effect) -> None:
        self.turns.carry_out(agent, effect)

    def model_replied(
        self, agent: RunningAgent, reply: TurnEvent, earlier: TurnEvent | None
    ) -> None:
        turn = agent.delivery.turn
        self.spending.add(agent.name, turn.started_at if turn else 0, reply, earlier)

    def agent_drew(self, agent: RunningAgent) -> None:
        events = agent.terminal.take_events()
        if not agent.harness.wakeable:
            self.tasks.watch.pane_drew(agent.name)
        if self.listeners and (events or not agent.terminal.synchronized):
            rows = set() if agent.terminal.synchronized else agent.terminal.take_dirty()
            for listener in self.listeners:
                listener.pane_drew(agent.name, agent.terminal, rows, events)

    def _load_settings(self, environ: Mapping[str, str]) -> Settings:
        project = Path(self.record.project)
        return load_settings(self.address.home, project, self.record.flags, environ)

    def consented_settings(self, environ: Mapping[str, str]) -> Settings:
        if self.stopping.is_set():
            raise PanepalError("The team is stopping. Try again in a moment.")
        settings = self._load_settings(environ)
        require_consent(self.address.home, settings)
        self.tasks.note_consented(settings)
        return settings

    def _note_caller(self, caller: Caller, environ: Mapping[str, str]) -> None:
        self.login.note(environ)
        if caller.role is Role.PERSON:
            self.tasks.environ = environ

    async def _prepare_again(
        self, record: AgentRecord, harness: Harness, environ: Mapping[str, str]
    ) -> None:
        """Check that an agent that has run before can start, and mark it as present."""
        await asyncio.to_thread(own_work.restore_worktree, self.tasks, record)
        check_startable(record, harness, environ)
        await self.roster.join(record)

    def _new_terminal(self, cols: int, rows: int) -> Terminal:
        palette = self.themes.theme.palette
        return Terminal(cols, rows, scrollback=self.settings.scrollback, palette=palette)

    async def _roster_changed(self) -> None:
        self.record.seats = [agent.record for agent in self.agents.values()]
        for name in self._settled_names:
            if name not in self.agents:
                self.activity.record("agent_stopped", name=name)
        for name, agent in self.agents.items():
            if name not in self._settled_names and not agent.start_error:
                self.activity.record("agent_started", name=name, harness=agent.harness.name)
        self._settled_names = list(self.agents)
        self.has_run = True
        self.notes.project_inode = inode_of(Path(self.record.project))
        self.changed()
        await self.record_writer.save()
        notify_all(watchers_folder(self.address.home))
        await own_work.follow_agents(self.tasks, self.record.seats)
        await self.monitor.refresh_soon()

    def _theme_changed(self) -> None:
        for agent in (*self.agents.values(), *self.shells.panes.values()):
            agent.terminal.palette = self.themes.theme.palette
            agent.pane.send_replies()
        self.changed()

    def _notes_changed(self) -> None:
        self.record_writer.save_soon()
        self.changed()

    def _count_change(self) -> None:
        self.revision += 1
        self._next_change.set()
        self._next_change.clear()

    def _mail_changed(self) -> None:
        self._count_change()
        overview = self.monitor.overview
        held = overview.pause is not None or self.monitor.trouble is not None
        for name, agent in self.agents.items():
            waiting = overview.to_wake.get(name, ())
            owed = overview.to_remind(name)
            agent.delivery.set_mail(waiting, owed, held, self.monitor.slash_lines)
        self.stop_all.observe()
        self.tasks.team_changed()
        if play_runner := self.monitor.play_runner:
            if play_runner.stopped:
                self.record.play = None
            self.record_writer.save_soon()
        if not self.stopping.is_set():
            self._log_changes()
        for listener in self.listeners:
            listener.mail_changed()

    def _log_changes(self) -> None:
        endings = {name: agent.ending for name, agent in self.agents.items() if agent.ending}
        self.activity.observe(endings, self.needs)
        self._failure_notices.observe(self.agents.values(), self.monitor.overview)
