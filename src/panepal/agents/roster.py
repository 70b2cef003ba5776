"""A team's agents by name: starting, resuming and ending them, one change at a time."""

import asyncio
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from panepal.agent_spec import AgentSpec
from panepal.agents import entry_points, planning, plays
from panepal.agents.agent import (
    FailedAgent,
    LaunchFacts,
    PaneContext,
    RunningAgent,
    SetupAgent,
    bare_harness,
    launch_for,
    setup_harness,
    state_folder_of,
)
from panepal.agents.interface import AgentState, Workplaces
from panepal.agents.login import Login
from panepal.agents.planning import HarnessCatalog
from panepal.agents.pty.keeper_link import KeeperLink, KeptPane
from panepal.agents.record import AgentRecord, AgentsRecord
from panepal.agents.shells import Shell, Shells
from panepal.agents.supervisor import Supervisor
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import PERSON, Caller, Role
from panepal.config import Settings
from panepal.errors import NotFound, PanepalError, did_you_mean
from panepal.harness import Harness
from panepal.harness.resume import save_account, with_saved_account
from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import ProfileChanges
from panepal.mail.operations import directory, task_mail
from panepal.terminal import Terminal

_KINDS = {kind.KIND: kind for kind in (RunningAgent, FailedAgent, SetupAgent)}

log = logging.getLogger(__name__)


class RosterOwner(Protocol):
    def consented_settings(self, environ: Mapping[str, str]) -> Settings: ...
    def new_terminal(self, cols: int, rows: int) -> Terminal: ...
    def forget_addressees(self, names: Collection[str] | None = None) -> None: ...
    async def replace_saved_agents(self, agents: Sequence[AgentRecord]) -> list[str]: ...
    async def save_agents(self) -> None: ...
    def save_soon(self) -> None: ...


class Roster(Mapping[str, RunningAgent]):
    workplaces: Workplaces
    """It is set after this is made, since the tasks need the agents too."""

    def __init__(
        self,
        address: TeamAddress,
        record: AgentsRecord,
        catalog: HarnessCatalog,
        supervisor: Supervisor,
        keeper: KeeperLink,
        owner: RosterOwner,
    ) -> None:
        self.address = address
        self.has_run = False
        self.login = Login(address, keeper)
        self._context = PaneContext(address, keeper, supervisor, owner.new_terminal)
        self.shells = Shells(self._context, record, owner.save_soon)
        self.removed: set[str] = set()
        self.left_running: list[str] = []
        """The panes' processes that could not be ended."""
        self._record = record
        self._catalog = catalog
        self._supervisor = supervisor
        self._mail = supervisor.monitor.mail
        self._owner = owner
        self._agents: dict[str, RunningAgent] = {}
        self._presence: dict[str, ExitStack] = {}
        self._one_change = asyncio.Lock()
        self._keeper = keeper
        self._late_hooks = WorkQueue()
        keeper.on_hooks = lambda: self._late_hooks.add(self._hear_late_hooks)

    def __getitem__(self, name: str) -> RunningAgent:
        return self._agents[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._agents)

    def __len__(self) -> int:
        return len(self._agents)

    @property
    def environ(self) -> Mapping[str, str]:
        """The environment of the user's last command."""
        return self._keeper.note("environ").value or os.environ

    @environ.setter
    def environ(self, environ: Mapping[str, str]) -> None:
        self._keeper.keep("environ", dict(environ))

    @property
    def running_names(self) -> Collection[str]:
        return self._agents.keys()

    @property
    def records(self) -> Sequence[AgentRecord]:
        return self._record.seats

    def find(self, name: str) -> RunningAgent:
        if agent := self._agents.get(name.lower()):
            return agent
        if not self._agents:
            raise NotFound(f"No team is running on {self.address.channel!r}. Run 'panepal resume'.")
        hint = did_you_mean(name, self) or f" It has: {', '.join(self)}."
        raise NotFound(f"This team has no pane named {name!r}.{hint}")

    def state(self, name: str) -> AgentState | None:
        agent = self._agents.get(name)
        if agent and name in self._supervisor.turns.cut_off:
            return replace(agent.work_state, was_cut_off=True)
        return agent.work_state if agent else None

    def harness(self, name: str, settings: Settings) -> Harness:
        return self._catalog.find(name, settings)

    def holding_wakes(self, name: str) -> AbstractContextManager[None]:
        agent = self._agents.get(name)
        return agent.delivery.holding_wakes() if agent else nullcontext()

    async def names_for(self, specs: Sequence[AgentSpec], environ: Mapping[str, str]) -> list[str]:
        settings = self._owner.consented_settings(environ)
        harnesses = [self.harness(spec.harness, settings) for spec in specs]
        records = await self._records_for(specs, harnesses)
        for record, harness in zip(records, harnesses, strict=True):
            planning.check_startable(record, harness, environ)
        return [record.name for record in records]

    async def start(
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
        supervisor = self._supervisor
        self.workplaces.check_may_start_agents(caller)
        async with self._one_change:
            settings = self._owner.consented_settings(environ)
            harnesses = [self.harness(spec.harness, settings) for spec in specs]
            records = await self._records_for(specs, harnesses)
            for spec, record, harness in zip(specs, records, harnesses, strict=True):
                planning.check_may_start(caller, harness, spec.yolo, spec.args)
                planning.check_startable(record, harness, environ)
            progress = cast = None
            if play:
                if (runner := supervisor.monitor.play_runner) and runner.is_under_way:
                    raise runner.in_the_way()
                progress, cast = plays.prepare(self.address.home, play, records, task)
            lead = planning.check_lead(lead or (cast.lead if cast else None), records, caller)
            self._note_caller(caller, environ)
            for spec, record in zip(specs, records, strict=True):
                if spec.worktree:
                    record.folder = str(await self.workplaces.open_worktree(record, settings))
            is_first = not self._agents
            if not self.has_run:
                supervisor.spending.start_afresh()
                self._owner.forget_addressees()
            async with self.workplaces.choosing_lead(lead, is_new_team=not self.has_run):
                await self._launch_all(records, harnesses, environ, task, caller)
            try:
                if is_first or progress:
                    await supervisor.abandon_play()
                    supervisor.run_play(progress)
            finally:
                await self._settle()
        return [record.name for record in records]

    async def resume(self, environ: Mapping[str, str], *, caller: Caller = PERSON) -> list[str]:
        """An agent that cannot start gets a pane that says why, unless none can start."""
        async with self._one_change:
            if self._agents:
                return list(self)
            if not (records := self._record.seats):
                raise NotFound(
                    f"Channel {self.address.channel!r} has no team to resume. See 'panepal ls'."
                )
            settings = self._owner.consented_settings(environ)
            names = [record.name for record in records]
            self._note_caller(caller, environ)
            environ = self.login.for_pane(environ)
            failures = []
            for record in records:
                try:
                    harness = self.harness(record.harness, settings)
                    planning.check_may_start(caller, harness, record.yolo, record.args)
                    await self._prepare_again(record, harness, environ)
                    await self._launch(record, harness, environ, names, resume=True)
                except PanepalError as error:
                    failures.append(error)
                    self._show_failure(record, error, environ)
            if len(failures) == len(records):
                await asyncio.gather(*map(self._end, names))
                raise failures[0]
            if caller.role is Role.PERSON:  # Commands in a shell count as the user's.
                self.shells.resume(environ)
            self._supervisor.turns.cut_off = set(self._record.busy) & set(names)
            self._supervisor.run_play(self._record.play)
            await self._settle()
        return list(self)

    async def adopt(self, settings: Settings) -> None:
        """Go on with the agents that the last host has left with the keeper."""
        supervisor = self._supervisor
        self.has_run = bool(self._keeper.panes or self._keeper.note("has_run").value)
        self.login.take_over()
        self.removed = set(self._keeper.note("removed").value or ())
        if not self.has_run:
            return
        await asyncio.to_thread(entry_points.point_at_this_installation, self.address)
        troubles = [self._adopt(pane, settings) for pane in list(self._keeper.panes.values())]
        for record in self.records:
            if record.name not in self:
                cause = f"The host ended while it was starting or ending {record.name}."
                error = PanepalError(f"{cause} Run 'panepal restart {record.name}', or remove it.")
                self._show_failure(record, error, self.environ)
        order = dict.fromkeys([*(record.name for record in self.records), *self])
        self._agents = {name: self[name] for name in order}
        self._record.seats = [agent.record for agent in self.values()]
        self.shells.save()
        supervisor.names = list(self)
        supervisor.run_play(self._record.play)
        for agent in self.values():
            if self._keeper.note(_presence_note(agent.name)).value is not None:
                await self._join(agent.record)
        await supervisor.monitor.refresh_soon()
        self._keeper.on_hooks()
        await self._late_hooks.finish()
        for agent in self.values():
            await agent.hooks.catch_up()
            agent.delivery.has_caught_up()
        await self._owner.save_agents()
        for trouble in filter(None, troubles):
            await supervisor.activity.post_note(trouble)

    async def wait_until_steady(self) -> None:
        """Wait for an agent that is starting or ending, and let no other begin."""
        await self._one_change.acquire()

    def hand_over(self) -> None:
        for agent in (*self.values(), *self.shells.panes.values()):
            agent.pane.hand_over()
            self._supervisor.remember(agent)

    async def restart(self, name: str, *, fresh: bool = False, caller: Caller = PERSON) -> None:
        async with self._one_change:
            old = self.find(name)
            record = old.record
            harness = self.harness(record.harness, self._owner.consented_settings(old.environ))
            if old.start_error:  # Its start may be one that `resume` has refused this caller.
                planning.check_may_start(caller, harness, record.yolo, record.args)
            await self._prepare_again(record, harness, old.environ)
            self.left_running += await old.close()
            environ = self.login.for_pane(old.environ)
            try:
                await self._launch(record, harness, environ, list(self), resume=not fresh)
                self._supervisor.activity.record(
                    "agent_started", name=old.name, harness=harness.name
                )
            except PanepalError as error:
                self._show_failure(record, error, old.environ)
                raise
            finally:
                await self._settle()

    async def remove(self, name: str, *, may_return: bool = False) -> None:
        async with self._one_change:
            name = self.find(name).name
            await self._end(name)
            self._supervisor.turns.cut_off.discard(name)
            self.removed.add(name)
            self._keeper.keep("removed", sorted(self.removed))
            try:
                if not may_return:
                    await self._leave_channel(name)
            except PanepalError as error:
                raise PanepalError(
                    f"{name} was ended, but is still on the channel and gets its mail. {error}"
                ) from error
            finally:
                await self._settle()

    async def finish_turns(self, name: str) -> None:
        await self._supervisor.turns.finish([name])

    async def stop(self, name: str) -> None:
        """A stopped team must not bring it back either."""
        if name in self:
            await self.remove(name, may_return=True)
        else:
            self._record.seats = [one for one in self.records if one.name != name]
        self._owner.forget_addressees([name])

    def has_editor_in(self, folder: Path) -> bool:
        records = (shell.record for shell in self.shells.panes.values())
        return any(one.args and Path(one.folder).is_relative_to(folder) for one in records)

    async def end_those_in(self, folder: Path, owner: str | None = None) -> None:
        """The folder is about to go.

        `owner` is the task's own agent, which may have been removed from the team before.
        """
        await self.shells.remove_those_in(folder)
        inside = [one for one in self.records if Path(one.folder).is_relative_to(folder)]
        names = [record.name for record in inside]
        if owner and all(record.name != owner for record in self.records):
            names.append(owner)
        for name in names:
            await self.stop(name)
        await self._owner.save_agents()
        for name in names:
            try:
                await asyncio.to_thread(task_mail.end_agent, self._mail, name)
            except PanepalError as error:  # It has ended, so its folder can still go.
                log.warning("%s may still be listed and get mail: %s", name, error)
        await self._supervisor.monitor.refresh_soon()
        self._supervisor.changed()

    async def close(self) -> None:
        async with self._one_change:
            await asyncio.gather(*map(self._end, list(self)), self.shells.close())
            self.login.close()

    def _adopt(self, pane: KeptPane, settings: Settings) -> str | None:
        """Returns what the user should be told."""
        facts = LaunchFacts.of(pane)
        if facts.kind == Shell.KIND:
            self.shells.adopt(facts, pane)
            return None
        record = next((one for one in self.records if one.mark == pane.mark), facts.record)
        kind = _KINDS[facts.kind]
        harness = bare_harness(record.harness, SetupAgent.TITLE if kind is SetupAgent else None)
        trouble = None
        if kind is RunningAgent:
            try:
                harness = self.harness(record.harness, settings)
            except PanepalError as error:
                trouble = f"{record.name} cannot be woken. {error} Then run 'panepal reload'."
        agent = kind(self._context, replace(facts, record=record), harness, pane)
        self._agents[record.name] = agent
        self._supervisor.recall(agent, pane.notes["memory"].value if "memory" in pane.notes else {})
        return trouble

    async def _hear_late_hooks(self) -> None:
        heard = 0
        while hooks := self._keeper.late_hooks(heard):
            for hook in hooks:
                if agent := self.get(hook.agent):
                    await agent.hooks.hear_late(hook.payload, hook.called_at)
                heard = hook.number

    async def _records_for(
        self, specs: Sequence[AgentSpec], harnesses: Sequence[Harness]
    ) -> list[AgentRecord]:
        promised = await self.workplaces.names_to_avoid(specs)
        return planning.records_for(specs, harnesses, self, Path(self._record.project), promised)

    def _note_caller(self, caller: Caller, environ: Mapping[str, str]) -> None:
        self.login.note(environ)
        if caller.role is Role.PERSON:
            self.environ = environ

    async def _launch_all(
        self,
        records: Sequence[AgentRecord],
        harnesses: Sequence[Harness],
        environ: Mapping[str, str],
        task: str | None,
        caller: Caller,
    ) -> None:
        is_first = not self._agents
        new = [record.name for record in records]
        names = [*self, *new]
        members = await asyncio.to_thread(directory.members, self._mail)
        try:
            for record in records:
                await self._join(record)
            for record, harness in zip(records, harnesses, strict=True):
                await self._launch(record, harness, self.login.for_pane(environ), names)
            if is_first:
                await self._leave_if_possible(await self._owner.replace_saved_agents(records))
            if task:  # This comes last, so that a start that fails leaves no task behind.
                await asyncio.to_thread(planning.give_task, self._mail, caller, task, new)
        except BaseException:
            newcomers = [name for name in new if name in self._presence and name not in members]
            await asyncio.gather(*map(self._end, new))
            await self._leave_if_possible(newcomers)
            raise

    async def _prepare_again(
        self, record: AgentRecord, harness: Harness, environ: Mapping[str, str]
    ) -> None:
        """Check that an agent that has run before can start, and mark it as present."""
        await self.workplaces.restore_worktree(record)
        planning.check_startable(record, harness, environ)
        await self._join(record)

    async def _join(self, record: AgentRecord) -> None:
        """Join the channel under the agent's name, and count as running there."""

        note = _presence_note(record.name)
        lease, lock = self._keeper.note(note)

        def join() -> tuple[ExitStack, int | str]:
            mail = self._mail.acting_as(Caller.named(record.name))
            with ExitStack() as held:
                holder = held.enter_context(mail.present(lease if lock is None else lock))
                directory.register(mail, ProfileChanges(harness=record.harness))
                return held.pop_all(), holder

        if record.name not in self._presence:
            self._presence[record.name], holder = await asyncio.to_thread(join)
            # The agent's claims and reserved files last as long as its lock or its lease.
            self._keeper.keep(note, holder, holder if isinstance(holder, int) else None)

    async def _launch(
        self,
        record: AgentRecord,
        harness: Harness,
        environ: Mapping[str, str],
        team: Sequence[str],
        *,
        resume: bool = False,
    ) -> None:
        """`team` has the names that the agent is told of. A setup that is due runs in its place."""
        state_folder = state_folder_of(self.address, record)
        if resume:
            environ = await asyncio.to_thread(with_saved_account, state_folder, environ)
        await asyncio.to_thread(save_account, state_folder, harness, environ)
        place = await self.workplaces.workplace_of(record, harness, environ)
        kind = RunningAgent
        to_launch = place.harness
        if place.worktree and place.setup:
            kind = SetupAgent
            harness = to_launch = setup_harness(harness.name, place.setup, place.worktree)
        others = [name for name in team if name not in (record.name, *place.rivals)]
        launch = await asyncio.to_thread(
            launch_for,
            self.address,
            record,
            to_launch,
            others,
            place.environ,
            resume=resume,
            duty=place.duty,
        )
        self._agents[record.name] = kind.start(self._context, record, harness, launch, environ)

    def _show_failure(
        self, record: AgentRecord, error: PanepalError, environ: Mapping[str, str]
    ) -> None:
        # A restart takes its environment from this pane. An unreadable account may be the error.
        with suppress(PanepalError):
            environ = with_saved_account(state_folder_of(self.address, record), environ)
        self._agents[record.name] = FailedAgent.showing(self._context, record, str(error), environ)

    async def _end(self, name: str) -> None:
        agent = self._agents.pop(name, None)
        self._supervisor.changed()
        try:
            if agent:
                left = await agent.close()
                self.left_running += left
        finally:
            if held := self._presence.pop(name, None):
                self._keeper.keep(_presence_note(name), None)
                await asyncio.to_thread(held.close)

    async def _leave_channel(self, name: str) -> None:
        await asyncio.to_thread(directory.leave_channel, self._mail.acting_as(Caller.named(name)))

    async def _leave_if_possible(self, names: Sequence[str]) -> None:
        try:
            for name in names:
                await self._leave_channel(name)
        except PanepalError as error:
            log.warning("%s may still get mail to everyone: %s", ", ".join(names), error)

    async def _settle(self) -> None:
        """A change of the team's agents has finished."""
        self._record.seats = [agent.record for agent in self.values()]
        self.shells.save()
        self._supervisor.note_team(self)
        self.has_run = True
        self._keeper.keep("has_run", True)
        self._supervisor.changed()
        await self._owner.save_agents()
        await self.workplaces.follow_agents(self._record.seats)
        await self._supervisor.monitor.refresh_soon()


def _presence_note(name: str) -> str:
    return f"presence of {name}"
