"""The one queue of things that wait for the user."""

import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, get_args

from panepal.agents.record import BUDGET_REACHED
from panepal.agents.turns.model import TurnState, asks_something, iso_time
from panepal.harness import PaneState
from panepal.mail.model.message import Message
from panepal.mail.model.types import Overview
from panepal.tasks.status import TaskState, TaskView, is_plain_answer
from panepal.text import one_line

if TYPE_CHECKING:  # Commands import `Need`, and these are slow to load.
    from panepal.agents.activity import ActivityLog
    from panepal.agents.agent import RunningAgent
    from panepal.agents.turn_ends import LastTurn, TurnEnds

# What blocks an agent comes first, and what only waits to be read or dismissed comes last.
NeedKind = Literal[
    "dialog",
    "exit",
    "failed",
    "blocked",
    "stuck",
    "tools",
    "loop",
    "budget",
    "question",
    "review",
    "message",
    "done",
    "unanswered",
    "cut_off",
]
_URGENCY: dict[str, int] = {kind: place for place, kind in enumerate(get_args(NeedKind))}
_MOST_UNDOABLE = 20


@dataclass(frozen=True)
class Need:
    """A need that names no pane, message or task is about the paused talk."""

    kind: NeedKind
    text: str = field(compare=False)
    pane: str | None = None
    message_id: str | None = None
    task: str | None = None
    since: float = field(default=0.0, compare=False)
    """Unix time."""
    is_question: bool = field(default=False, compare=False)
    """Whether it is a message that asks the user something."""
    sender: str | None = field(default=None, compare=False)
    """Who wrote it, if it is a message."""
    can_hand_over: bool = field(default=False, compare=False)
    """Whether its agent has a task, and is at a usage limit."""

    @property
    def key(self) -> str:
        """Names it within its team. Each of an agent's turns has its own."""
        parts = (self.kind, self.pane, self.message_id, self.task)
        turn = f"{self.since:.3f}" if self.is_of_turn else None
        return ":".join(part or "" for part in parts) + (f":{turn}" if turn else "")

    @property
    def is_of_turn(self) -> bool:
        return self.kind in ("done", "question", "failed")

    @property
    def urgency(self) -> int:
        """Lower is more pressing."""
        return _URGENCY["question" if self.is_question else self.kind]

    @property
    def blocks(self) -> bool:
        """Whether work stands still until the user acts."""
        return self.urgency <= _URGENCY["question"]

    def to_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "text": self.text,
            "since": iso_time(self.since),
            "name": self.pane,
            "id": self.message_id,
            "task": self.task,
        }


class NeedQueue:
    """Remembers when each need arose, and which ones the user has dismissed."""

    def __init__(self, activity: "ActivityLog") -> None:
        self._activity = activity
        self._logged: dict[Need, None] = {}
        self._since: dict[Need, float] = {}
        self._dismissed: set[Need] = set()
        self._undoable: deque[Need] = deque(maxlen=_MOST_UNDOABLE)

    def arrange(self, needs: Sequence[Need]) -> list[Need]:
        """Those of all present needs that are not dismissed, the most pressing first."""
        since = {need: need.since or self._since.get(need) or time.time() for need in needs}
        # One that has a new time is a new need, though the old one was never seen to end.
        self._dismissed = {one for one in self._dismissed if since.get(one) == self._since.get(one)}
        self._dismissed &= since.keys()
        self._since = since
        shown = (replace(need, since=since[need]) for need in needs if need not in self._dismissed)
        return sorted(shown, key=lambda need: (need.urgency, need.since))

    def dismiss(self, need: Need) -> None:
        self._dismissed.add(need)
        self._undoable.append(need)

    def restore(self, key: str) -> Need | None:
        """Undo a recent dismissal."""
        need = next((one for one in self._undoable if one.key == key), None)
        self._dismissed = {one for one in self._dismissed if one.key != key}
        return need

    def log_changes(self, needs: Sequence[Need]) -> None:
        """Mail for the user is in the event stream already."""
        now = dict.fromkeys(need for need in needs if need.kind != "message")
        for need in self._logged:
            if need not in now:
                self._log("need_ended", need)
        for need in now:
            if need not in self._logged:
                self._log("needs_you", need)
        self._logged = now

    def _log(self, event: str, need: Need) -> None:
        text = need.text
        for deleted in self._activity.deletions.since(need.since):
            text = deleted.removed_from(text)
        self._activity.record(
            event, need=need.kind, name=need.pane, id=need.message_id, task=need.task, text=text
        )


def needs_of(
    agents: Collection["RunningAgent"],
    turns: "TurnEnds",
    overview: Overview,
    tasks: Sequence[TaskView],
) -> list[Need]:
    needs = [
        need
        for agent in agents
        for need in _needs_of_pane(agent, _need_of_turn(agent, turns.last(agent), overview))
    ]
    at_limit = {task.at_limit for task in tasks if task.at_limit}
    needs = [_with_hand_over(need) if need.pane in at_limit else need for need in needs]
    told_of = {need.pane for need in needs if need.kind in ("exit", "failed")}
    covered: set[str] = set()
    for task in tasks:
        answers = _answers_covered_by(task, overview.for_human)
        covered.update(answer.id for answer in answers)
        if need := _need_of_task(task, told_of, answers):
            needs.append(need)
    if overview.pause and overview.pause.reason.startswith(BUDGET_REACHED):
        needs.append(Need("budget", overview.pause.reason))
    if overview.pause and overview.pause.by_guard:
        needs.append(Need("loop", f"Delivery was paused: {overview.pause.reason}"))
    needs += [_need_of_message(one) for one in overview.for_human if one.id not in covered]
    for name in (agent.name for agent in agents if agent.name in turns.cut_off):
        needs.append(Need("cut_off", f"{name}'s last turn was cut off when the team stopped", name))
    return needs


def _with_hand_over(need: Need) -> Need:
    if need.kind != "failed":
        return need
    text = f"{need.text.rstrip('.')}. To move its task, run 'panepal handoff {need.pane} HARNESS'."
    return replace(need, text=text, can_hand_over=True)


def _answers_covered_by(task: TaskView, messages: Sequence[Message]) -> list[Message]:
    """These get no entry of their own: the task's entry to review has them, or soon will."""
    if task.awaits_review or task.waits_for:
        return [one for one in messages if is_plain_answer(one, task.id)]
    if not task.awaited_request:
        return []
    replies = (one for one in messages if one.in_reply_to == task.awaited_request)
    return [one for one in replies if not one.status and is_plain_answer(one, task.id)]


def _need_of_message(message: Message) -> Need:
    text = f"{message.sender}: {one_line(message.subject or message.body, 80)}"
    # Another program can write any date, and the time of a need must be one that can be shown.
    sent_at = message.timestamp.timestamp()
    since = sent_at if 0 < sent_at < time.time() else 0
    return Need(
        "message",
        text,
        message_id=message.id,
        since=since,
        is_question=asks_something(message),
        sender=message.sender,
    )


def _need_of_task(
    task: TaskView, told_of: set[str | None], answers: Sequence[Message]
) -> Need | None:
    if task.waits_for == "plan":
        text = f"“{task.title}” has a plan for you: {one_line(task.plan or '', 80)}"
        return Need("review", text, task.agent, task=task.id)
    if task.state is TaskState.BLOCKED and task.agent not in told_of:
        return Need(
            "blocked", f"“{task.title}” is blocked: {task.detail}", task.agent, task=task.id
        )
    if task.awaits_review:
        said = f": {one_line(answers[-1].body, 80)}" if answers else ""
        return Need("review", f"“{task.title}” is ready for review{said}", task.agent, task=task.id)
    return None


def _need_of_turn(agent: "RunningAgent", last: "LastTurn", overview: Overview) -> Need | None:
    name = agent.name
    turn = agent.delivery.turn
    if turn is None:
        return None
    is_news = not last.is_seen and last.is_passed_on is False
    if turn.failure:
        holds_mail = agent.delivery.is_blocked and overview.to_wake.get(name)
        text = f"{name} has stopped on {turn.failure}"
        return Need("failed", text, name, since=turn.since) if is_news or holds_mail else None
    if not is_news or turn.state is not TurnState.DONE:
        return None
    if turn.question:
        return Need(
            "question", f"{name} asks: {one_line(turn.question, 80)}", name, since=turn.since
        )
    answer = f": {one_line(turn.answer.strip(), 80)}" if turn.answer else ""
    return Need("done", f"{name} is done{answer}", name, since=turn.since)


def _needs_of_pane(agent: "RunningAgent", of_turn: Need | None) -> Iterator[Need]:
    name = agent.name
    if agent.ending:
        yield Need("exit", f"{name} {agent.ending}", name)
    elif of_turn and of_turn.kind == "failed":  # It says more than the dialog that may show it.
        yield of_turn
    elif agent.state is PaneState.DIALOG:
        yield Need("dialog", f"{name} has a dialog open", name, since=agent.state_since)
    elif agent.delivery.stuck:
        yield Need("stuck", f"Mail for {name} is stuck: {agent.delivery.stuck}", name)
    elif agent.delivery.lacks_tools:
        hint = agent.harness.tools_hint
        yield Need("tools", f"panepal's tools have not arrived in {name}. {hint}", name)
    elif of_turn:
        yield of_turn
    for message_id in sorted(agent.delivery.unanswered):
        yield Need("unanswered", f"{name} has left a request unanswered", name, message_id)
