"""Carries out what follows from the agents' turns: receipts, replies, events and the turn log."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from panepal.agents import turn_log
from panepal.agents.activity import ActivityLog
from panepal.agents.agent import RunningAgent
from panepal.agents.channel_monitor import ChannelMonitor
from panepal.agents.kept import Kept, kept_state, restore_state
from panepal.agents.record import AgentRecord, AgentsRecord
from panepal.agents.turns.failures import Failure
from panepal.agents.turns.handovers import MarkRead, PutBack
from panepal.agents.turns.model import Turn, TurnState, iso_time
from panepal.agents.turns.steering import Effect, FailureLifted, TurnEnded
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import HOST, Caller
from panepal.errors import NotFound, PanepalError
from panepal.git.command import Git
from panepal.ipc.address import TeamAddress
from panepal.mail.model.addresses import is_address, is_agent
from panepal.mail.model.message import A2A_LABEL, CONTINUE_LABEL, Message
from panepal.mail.model.types import FinishedTurn, Overview, SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection

_CONTINUE = "Continue the work that was cut off."


@dataclass
class LastTurn:
    started_at: float | None = None
    is_seen: bool = False
    is_passed_on: bool | None = None
    """Whether the agent sent mail in it. None until that is known."""
    continues: float | None = None
    """When the cut-off work began that this turn goes on with."""


@dataclass
class _AgentTurns:
    last: Kept[LastTurn] = field(default_factory=LastTurn)
    launch: RunningAgent | None = None
    to_continue: Kept[float | None] = None
    answer: Kept[str | None] = None
    branch: str | None = None
    reminded_of: Kept[set[str]] = field(default_factory=set)
    unmarked: Kept[list[MarkRead]] = field(default_factory=list)
    """These two hold the effects that are still to be carried out. Each can be repeated."""
    unfinished: Kept[list[TurnEnded]] = field(default_factory=list)
    work: WorkQueue = field(default_factory=WorkQueue)


class TurnEnds:
    def __init__(
        self,
        address: TeamAddress,
        record: AgentsRecord,
        monitor: ChannelMonitor,
        activity: ActivityLog,
        auto_continue: bool,
        save_soon: Callable[[], None],
        on_change: Callable[[], None],
        on_turn_end: Callable[[AgentRecord, Turn], Awaitable[None]],
        remember: Callable[[RunningAgent], None],
    ) -> None:
        self._remember = remember
        self._on_turn_end = on_turn_end
        self.cut_off: set[str] = set()
        """Those whose turn the last host's end cut off, until a new turn or the user's key."""
        self._address = address
        self._mail = monitor.mail
        self._monitor = monitor
        self._activity = activity
        self._auto_continue = auto_continue
        self._on_change = on_change
        self._record = record
        self._save_soon = save_soon
        self._agents: defaultdict[str, _AgentTurns] = defaultdict(_AgentTurns)

    def last(self, agent: RunningAgent) -> LastTurn:
        known = self._agents[agent.name].last
        turn = agent.delivery.turn
        # A turn that proves to be none gives way to the one before it, which needs no second alert.
        return known if turn and turn.started_at == known.started_at else LastTurn(is_seen=True)

    def last_answer(self, name: str) -> str | None:
        """It stays while the next turn runs."""
        return self._agents[name].answer

    def branch_of(self, name: str) -> str | None:
        """The branch in the agent's folder, as of its launch or the end of its last turn."""
        return self._agents[name].branch

    def observe(self, agents: Iterable[RunningAgent], watched: set[str | None]) -> None:
        for agent in agents:
            self._keep_typed_commands(agent)
            self._keep_set_aside(agent)
            if (turn := agent.delivery.turn) is None:
                continue
            if turn.state is TurnState.RUNNING:
                self._note_start(agent.name, turn)
            elif agent.name in watched:
                self.last(agent).is_seen = True

    def note_reminded(self, name: str, ids: Iterable[str]) -> None:
        self._agents[name].reminded_of.update(ids)

    def state_of(self, agent: RunningAgent) -> dict[str, Any]:
        return kept_state(self._agents[agent.name])

    def take_over(self, agent: RunningAgent, state: dict[str, Any]) -> None:
        """Go on with an agent of the last host, and with all that it had left undone."""
        known = self._agents[agent.name]
        restore_state(known, state)
        known.launch = agent
        undone: list[Effect] = [*known.unmarked, *known.unfinished]
        known.unmarked = []
        known.unfinished = []
        if ids := agent.delivery.handed_over_ids:
            mail = self._mail.acting_as(Caller.named(agent.name))
            known.work.add(lambda: asyncio.to_thread(_reserve_again, mail, ids))
        for effect in undone:
            if isinstance(effect, TurnEnded) and not effect.is_correction:
                agent.delivery.await_finish()
            self.carry_out(agent, effect)
        known.work.add(lambda: self._read_branch(agent))

    def carry_out(self, agent: RunningAgent, effect: Effect) -> None:
        mail = self._mail.acting_as(Caller.named(agent.name))
        known = self._agents[agent.name]
        work = known.work
        match effect:
            case MarkRead(ids):
                known.unmarked.append(effect)
                work.add(lambda: asyncio.to_thread(mailbox.mark_read, mail, ids))
                work.add(lambda: self._tick_off(agent, known.unmarked))
            case PutBack(ids):
                work.add(lambda: asyncio.to_thread(mailbox.put_back, mail, ids))
            case TurnEnded(turn, is_correction):
                if not is_correction:
                    self._note_start(agent.name, turn)
                last = known.last
                known.answer = turn.answer or known.answer
                known.unfinished.append(effect)
                work.add(lambda: self._finish(agent, turn, last))
                if not is_correction:
                    work.add(lambda: self._let_next_turn_begin(agent, turn))
                work.add(lambda: self._tick_off(agent, known.unfinished))
                work.add(lambda: self._read_branch(agent))
            case FailureLifted() if self._auto_continue:
                work.add(lambda: self.continue_work(agent, HOST))

    async def continue_work(self, agent: RunningAgent, caller: Caller) -> None:
        """Try the held mail. Unless that was all of the turn, also tell the agent to go on."""
        last = self.last(agent)
        turn = agent.delivery.turn
        self._agents[agent.name].to_continue = last.continues or (turn.started_at if turn else None)
        last.is_seen = True
        self.cut_off.discard(agent.name)
        try:
            if not agent.delivery.only_mail_was_cut_off:
                options = SendOptions(agent.name, labels=[CONTINUE_LABEL])
                await self._monitor.run(mailbox.send, caller, _CONTINUE, options)
        finally:
            agent.delivery.release_mail()
            self._on_change()

    async def finish(self, names: Iterable[str]) -> None:
        """Wait until all that follows from these agents' turns so far has been done."""
        for name in list(names):
            await self._agents[name].work.finish()

    async def close(self) -> None:
        await self.finish(self._agents)

    async def _tick_off(self, agent: RunningAgent, effects: list[Any]) -> None:
        del effects[0]
        self._remember(agent)

    def _keep_typed_commands(self, agent: RunningAgent) -> None:
        """A command such as `/deploy` must not run again because its turn was cut off."""
        kept = self._record.typed_commands.get(agent.name, [])
        if self._agents[agent.name].launch is not agent:
            agent.delivery.skip_commands(kept)
        elif not agent.delivery.typed_commands.issubset(kept):
            self._record.typed_commands[agent.name] = sorted(
                {*kept, *agent.delivery.typed_commands}
            )
            self._save_soon()

    def _keep_set_aside(self, agent: RunningAgent) -> None:
        """A restart must not turn what the user has interrupted into an order again."""
        kept = self._record.set_aside.get(agent.name, [])
        known = self._agents[agent.name]
        if known.launch is not agent:
            known.launch = agent
            known.work.add(lambda: self._read_branch(agent))
            agent.delivery.keep_aside(kept)
        elif (ids := sorted(agent.delivery.set_aside)) != kept and agent.delivery.knows_mail:
            self._record.set_aside[agent.name] = ids
            self._save_soon()
            for id in set(ids).difference(kept):
                self._activity.record("set_aside", name=agent.name, id=id)

    async def _read_branch(self, agent: RunningAgent) -> None:
        known = self._agents[agent.name]
        branch = None
        with suppress(PanepalError):  # Without git there is no branch.
            branch = await asyncio.to_thread(Git(Path(agent.record.folder), agent.environ).branch)
        if branch != known.branch:
            known.branch = branch
            self._on_change()

    def _note_start(self, name: str, turn: Turn) -> None:
        known = self._agents[name]
        if known.last.started_at == turn.started_at:
            return
        known.last = LastTurn(turn.started_at, continues=known.to_continue)
        known.to_continue = None
        self.cut_off.discard(name)
        self._activity.record("turn_started", name=name)

    async def _finish(self, agent: RunningAgent, turn: Turn, last: LastTurn) -> None:
        name = agent.name
        failure = turn.failure
        try:
            path = turn_log.log_path(self._address, name)
            try:
                deleted = self._activity.deletions.since(turn.started_at)
                await asyncio.to_thread(turn_log.append_turn, path, turn, deleted)
            finally:
                last.is_passed_on = await self._post_answer(name, turn, last)
        finally:
            await self._monitor.refresh_soon()
            last.is_passed_on = bool(last.is_passed_on)
            self._activity.record(
                "turn_ended",
                name=name,
                state=turn.state.value,
                started=iso_time(turn.started_at),
                error_kind=failure.kind if failure else None,
                text=failure.summary if failure else None,
                lifts_at=iso_time(failure.lifts_at) if failure else None,
            )
            self._on_change()

    async def _let_next_turn_begin(self, agent: RunningAgent, turn: Turn) -> None:
        try:
            await self._on_turn_end(agent.record, turn)
        finally:
            agent.delivery.turn_was_finished()
            self._on_change()

    async def _post_answer(self, name: str, turn: Turn, last: LastTurn) -> bool:
        """On a joined machine every sender is remote, so nothing is posted."""
        if not isinstance(self._mail, LocalConnection):
            return False
        known = self._agents[name]
        play = self._monitor.play_runner
        finished = FinishedTurn(
            since=datetime.fromtimestamp(last.continues or turn.started_at, UTC),
            answer=turn.answer if turn.state is TurnState.DONE else None,
            reminded_of=sorted(known.reminded_of),
            is_waiting=any(one.message.sender == name for one in self._monitor.overview.requests),
            play_label=play.label if play and play.is_under_way else None,
            was_prompted_again=turn.was_prompted_again,
            has_failed=turn.failure is not None,
            asks_a_question=turn.question is not None,
        )
        known.reminded_of.clear()
        return await asyncio.to_thread(mailbox.finish_turn, self._mail, name, finished)


def _reserve_again(mail: Connection, ids: Iterable[str]) -> None:
    """The last host's reservation has ended with it, though the agent has been given this mail."""
    for id in ids:
        with suppress(NotFound):
            mailbox.take(mail, id=id)


class FailureNotices:
    def __init__(self, mail: Connection, remember: Callable[[RunningAgent], None]) -> None:
        self._mail = mail
        self._remember = remember
        self._work = WorkQueue()
        self.told: dict[str, set[str]] = {}
        self._failed: set[str] = set()

    def observe(self, agents: Iterable[RunningAgent], overview: Overview) -> None:
        """On a joined machine, panepal has no name of its own to write under."""
        self._failed &= {request.message.id for request in overview.requests}
        for agent in agents if isinstance(self._mail, LocalConnection) else ():
            turn = agent.delivery.turn
            held = [one.message for one in overview.requests if one.holder == agent.name]
            if turn and turn.state is TurnState.DONE:
                self.told.pop(agent.name, None)
            elif turn and turn.failure:
                stop = _describe(agent.name, turn.failure)
                if agent.delivery.is_blocked:
                    self._tell_askers(agent.name, held, stop)
                    self._remember(agent)
                if agent.delivery.is_blocked or agent.ending:
                    self._fail_a2a_tasks(held, stop)

    async def close(self) -> None:
        await self._work.finish()

    def _tell_askers(self, name: str, requests: list[Message], stop: str) -> None:
        text = (
            f"{stop}. Your mail to it is kept, but expect no answer until it continues. "
            "Do not send it again."
        )
        told = self.told.setdefault(name, set())
        for asker in {one.sender for one in requests if not _is_a2a_task(one)} - told:
            if is_address(asker) and is_agent(asker):
                told.add(asker)
                options = SendOptions(to=asker)
                self._work.add(partial(asyncio.to_thread, mailbox.send, self._mail, text, options))

    def _fail_a2a_tasks(self, requests: list[Message], stop: str) -> None:
        """Their callers are programs, which would otherwise wait for good."""
        for id in {one.id for one in requests if _is_a2a_task(one)} - self._failed:
            self._failed.add(id)
            self._work.add(partial(asyncio.to_thread, mailbox.fail_request, self._mail, id, stop))


def _describe(name: str, failure: Failure) -> str:
    """The harness's own words are left out, since they may hold an account's details."""
    until = f", which lifts at {iso_time(round(failure.lifts_at))}" if failure.lifts_at else ""
    return f"{name} has stopped on {failure.title}{until}"


def _is_a2a_task(request: Message) -> bool:
    return request.remote and A2A_LABEL in request.labels
