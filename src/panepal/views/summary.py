"""A team in brief, as other teams' windows, the console and the commands are told of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from panepal.agents.turns.model import Usage, iso_time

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
    """Whether it is a message that asks the person something."""

    @property
    def key(self) -> str:
        """Names it within its team."""
        return ":".join(part or "" for part in (self.kind, self.pane, self.message_id, self.task))

    @property
    def urgency(self) -> int:
        """Lower is more pressing. A kind from a later release comes last."""
        return _URGENCY.get("question" if self.is_question else self.kind, len(_URGENCY))

    @property
    def blocks(self) -> bool:
        """Whether work stands still until the person acts."""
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


@dataclass(frozen=True)
class AgentSummary:
    name: str
    harness: str
    folder: str
    state: str
    """The pane's state; or, while it is ready, how its last turn ended."""
    since: float
    """The Unix time at which that state began."""
    task: str | None = None
    """The title of its open task."""
    task_id: str | None = None
    """Also set for its own worktree, which has no title."""
    branch: str | None = None
    added: int | None = None
    removed: int | None = None
    answer: str | None = None
    """The start of its last answer, on one line."""
    usage: Usage | None = None
    unread: int = 0
    hold: str | None = None
    """Why its wake has to wait."""

    def to_json(self) -> dict[str, object]:
        usage = self.usage and self.usage.to_json()
        return vars(self) | {"since": iso_time(self.since), "usage": usage}


@dataclass(frozen=True)
class TaskSummary:
    id: str
    title: str
    state: str
    agent: str | None = None
    branch: str | None = None
    added: int | None = None
    removed: int | None = None
    detail: str | None = None
    last_output: str = ""
    """Of the check or the merge that is under way."""


@dataclass(frozen=True)
class TeamSummary:
    channel: str
    project: str
    agents: tuple[AgentSummary, ...] = ()
    tasks: tuple[TaskSummary, ...] = ()
    """Those that are open."""
    needs: tuple[Need, ...] = ()
    is_paused: bool = False
    usage: Usage | None = None
    has_window: bool = False
    is_looked_at: bool = False
    looked_at: float | None = None
    """When the person last stopped looking at it."""
    trouble: str | None = None
    """Why its host has not answered. The rest is then what it said last, if anything."""

    @property
    def unheld_tasks(self) -> list[TaskSummary]:
        """The open tasks that no agent's own summary names."""
        held = {agent.task_id for agent in self.agents}
        return [task for task in self.tasks if task.id not in held]

    def to_json(self) -> dict[str, object]:
        return {
            "channel": self.channel,
            "project": self.project,
            "trouble": self.trouble,
            "paused": self.is_paused,
            "usage": self.usage and self.usage.to_json(),
            "agents": [agent.to_json() for agent in self.agents],
            "tasks": [vars(task) for task in self.tasks],
            "needs": [need.to_json() for need in self.needs],
        }


class TeamNeed(NamedTuple):
    channel: str
    need: Need

    @property
    def place(self) -> tuple[int, float]:
        """The most pressing comes first, and among equals the one that has waited longest."""
        return self.need.urgency, self.need.since


def queue_of(needs: Iterable[TeamNeed]) -> list[TeamNeed]:
    return sorted(needs, key=lambda one: one.place)


def needs_in(teams: Iterable[TeamSummary]) -> list[TeamNeed]:
    return queue_of(TeamNeed(team.channel, need) for team in teams for need in team.needs)
