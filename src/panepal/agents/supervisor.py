"""Connects the running agents to their channel: mail goes to them, and their turns are followed."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from panepal.agents.activity import ActivityLog
from panepal.agents.agent import RunningAgent
from panepal.agents.channel_monitor import ChannelMonitor
from panepal.agents.hook_mail import new_tasks
from panepal.agents.kept import kept_state, restore_state
from panepal.agents.plays import PlayRunner
from panepal.agents.record import AgentRecord, AgentsRecord, PlayProgress
from panepal.agents.spending import Spending
from panepal.agents.turn_ends import FailureNotices, TurnEnds
from panepal.agents.turns.model import Turn
from panepal.agents.turns.steering import Effect
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import PERSON
from panepal.config import Settings
from panepal.harness.turn_events import TurnEvent
from panepal.ipc.address import TeamAddress
from panepal.mail.model.addresses import is_person
from panepal.mail.model.types import Pause
from panepal.mail.operations import moderation
from panepal.mail.operations.connection import Connection
from panepal.mail.store.message_file import new_id

_MESSAGE_FOLLOWS_WITHIN = 2.0
_REASON = "The user stopped the team. Their next message resumes delivery."
# The reason of a pause is stored, and this is how version 0.2 began it.
_EARLIER_REASON = "The person stopped the team."


class StopAll:
    def __init__(self, monitor: ChannelMonitor) -> None:
        self._monitor = monitor
        self._work = WorkQueue()
        self._holds: deque[tuple[str, ExitStack]] = deque()
        self._stopped_at = new_id(datetime.now(UTC))

    async def pause(self) -> None:
        """A pause that is on already stays as it is, and needs `unpause`."""
        if self._monitor.overview.pause is None or self._is_ours(self._monitor.overview.pause):
            self._stopped_at = new_id(datetime.now(UTC))
            await self._monitor.run(moderation.pause, PERSON, _REASON)

    def release_at_next_message(self, holds: ExitStack) -> None:
        """The message that follows an interrupt should not find another turn begun."""
        self._holds.append((new_id(datetime.now(UTC)), holds))
        asyncio.get_running_loop().call_later(_MESSAGE_FOLLOWS_WITHIN, holds.close)

    def observe(self) -> None:
        overview = self._monitor.overview
        waiting = (one for each in overview.to_wake.values() for one in each)
        # Ids begin with their time. Older mail comes back when the turn that had it is cut off.
        newest = max((one.id for one in waiting if is_person(one.sender)), default="")
        while self._holds and newest > self._holds[0][0]:
            self._holds.popleft()[1].close()
        if overview.pause and self._is_ours(overview.pause) and newest > self._stopped_at:
            self._stopped_at = new_id(datetime.now(UTC))
            self._work.add(self.lift)

    async def lift(self) -> None:
        if (pause := self._monitor.overview.pause) and self._is_ours(pause):
            await self._monitor.run(moderation.unpause, PERSON)

    @staticmethod
    def _is_ours(pause: Pause) -> bool:
        return pause.reason.startswith((_REASON, _EARLIER_REASON))


class SupervisorListener(Protocol):
    def changed(self) -> None: ...
    def mail_changed(self) -> None: ...
    def agent_drew(self, agent: RunningAgent) -> None: ...
    def save_soon(self) -> None: ...
    async def turn_ended(self, agent: AgentRecord, turn: Turn) -> None: ...


class Supervisor:
    def __init__(
        self,
        address: TeamAddress,
        mail: Connection,
        record: AgentsRecord,
        settings: Settings,
        listener: SupervisorListener,
    ) -> None:
        self.names: list[str] = []
        """The agents as of the last finished change. Stopping the team keeps them."""
        self.activity = ActivityLog(mail)
        self.monitor = ChannelMonitor(mail, lambda: self.names, listener.mail_changed)
        self.turns = TurnEnds(
            address,
            record,
            self.monitor,
            self.activity,
            settings.auto_continue,
            listener.save_soon,
            listener.changed,
            listener.turn_ended,
            self.remember,
        )
        self.spending = Spending(address, record, self.monitor, settings, self._spending_changed)
        self.stop_all = StopAll(self.monitor)
        self._failure_notices = FailureNotices(mail, self.remember)
        self._record = record
        self._listener = listener
        self._working: set[str] = set()
        self._remembered: WeakKeyDictionary[RunningAgent, dict[str, Any]] = WeakKeyDictionary()

    async def close(self) -> None:
        for part in (self.turns, self.spending, self._failure_notices, self.monitor):
            await part.close()
        for name in self.names:
            self.activity.record("agent_stopped", name=name)

    @property
    def busy(self) -> list[str]:
        """The agents in mid-turn. After a stop, these are the ones whose turn it cut off."""
        return [name for name in self.names if name in self._working]

    def remember(self, agent: RunningAgent) -> None:
        """Leave the next host all that is known of the agent's turn and its wakes, as of now."""
        agent.delivery.pass_on_effects()
        memory = {
            "agent": kept_state(agent),
            "turns": self.turns.state_of(agent),
            "is_cut_off": agent.name in self.turns.cut_off,
            "told_of_failure": sorted(self._failure_notices.told.get(agent.name, ())),
        }
        if memory != self._remembered.get(agent):
            self._remembered[agent] = memory
            agent.pane.program.keep("memory", memory)

    def recall(self, agent: RunningAgent, memory: dict[str, Any]) -> None:
        """Nothing is typed into its pane until `delivery.has_caught_up` is called."""
        agent.delivery.is_catching_up = True
        restore_state(agent, memory.get("agent", {}))
        agent.hooks.reopen()
        if memory.get("is_cut_off"):
            self.turns.cut_off.add(agent.name)
        self._failure_notices.told[agent.name] = set(memory.get("told_of_failure", ()))
        self.turns.take_over(agent, memory.get("turns", {}))

    def note_team(self, agents: Mapping[str, RunningAgent]) -> None:
        for name in self.names:
            if name not in agents:
                self.activity.record("agent_stopped", name=name)
        for name, agent in agents.items():
            if name not in self.names and not agent.start_error:
                self.activity.record("agent_started", name=name, harness=agent.harness.name)
        self.names = list(agents)

    def observe(self, agents: Mapping[str, RunningAgent], watched: set[str | None]) -> None:
        """`watched` has the panes that the user is looking at."""
        self.turns.observe(agents.values(), watched)
        if self.names:
            self._working = {name for name in agents if agents[name].delivery.has_turn_running}
            if (busy := sorted(self._working | self.turns.cut_off)) != self._record.busy:
                self._record.busy = busy
                self._listener.save_soon()

    def report_failures(self, agents: Mapping[str, RunningAgent]) -> None:
        self.activity.note_exits({name: one.ending for name, one in agents.items() if one.ending})
        self._failure_notices.observe(agents.values(), self.monitor.overview)

    def deliver_mail(self, agents: Mapping[str, RunningAgent]) -> None:
        monitor = self.monitor
        overview = monitor.overview
        is_held = overview.pause is not None or monitor.trouble is not None
        tasks = new_tasks(monitor.mail, overview)
        for name, agent in agents.items():
            waiting = overview.to_wake.get(name, ())
            agent.delivery.set_tasks(tasks)
            # An agent that was stopped in mid-work would answer as if it had finished.
            owed = () if name in self.turns.cut_off else overview.to_remind(name)
            agent.delivery.set_mail(waiting, owed, is_held, monitor.slash_lines)
        self.stop_all.observe()
        if monitor.play_runner:
            if monitor.play_runner.stopped:
                self._record.play = None
            self._listener.save_soon()

    def run_play(self, progress: PlayProgress | None) -> None:
        self._record.play = progress
        self.monitor.play_runner = PlayRunner(self.monitor.mail, progress) if progress else None

    async def abandon_play(self) -> None:
        if self._record.play:
            self.monitor.play_runner = None
            await asyncio.to_thread(PlayRunner(self.monitor.mail, self._record.play).abandon)

    def user_typed_to(self, agent: RunningAgent) -> None:
        if agent.name in self.turns.cut_off:
            self.turns.cut_off.remove(agent.name)
            self.changed()
        self.mark_seen(agent)

    def mark_seen(self, agent: RunningAgent | None) -> None:
        if agent and not agent.delivery.has_turn_running and not self.turns.last(agent).is_seen:
            self.turns.last(agent).is_seen = True
            self.remember(agent)
            self.changed()

    def changed(self) -> None:
        self._listener.changed()

    def agent_drew(self, agent: RunningAgent) -> None:
        self._listener.agent_drew(agent)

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

    def _spending_changed(self) -> None:
        self._listener.save_soon()
        self.changed()
