"""A team at one moment, as immutable data. No interface shows anything else of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from panepal.agents.turns.model import Turn, Usage, iso_time
from panepal.harness import PaneState
from panepal.names import is_name
from panepal.tasks.status import TaskState, TaskView
from panepal.team.needs import Need
from panepal.team.view_state import Choices, ViewState

if TYPE_CHECKING:
    from panepal.config import Settings
    from panepal.config.themes import Theme
    from panepal.mail.model.types import Overview


@dataclass(frozen=True)
class AgentView:
    name: str
    harness: str
    folder: str
    status: str
    """One word: the pane's state or, while that is ready, how its last turn ended."""
    since: float
    """The Unix time at which that began."""
    state: PaneState = PaneState.READY
    harness_title: str = ""
    is_wakeable: bool = True
    skips_permissions: bool = False
    pid: int = 0
    cols: int = 0
    rows: int = 0
    cut_off: bool = False
    """Whether its last turn was cut off when the team stopped."""
    exit_status: int | None = None
    ending: str | None = None
    """How its program ended, in words that can follow its name."""
    start_error: str | None = None
    unread: int = 0
    hold: str | None = None
    """Why its wake has to wait."""
    stuck: str | None = None
    """Why its mail will not arrive without the user's help."""
    woken_for: frozenset[str] = frozenset()
    """The ids of the messages that it has been woken for."""
    unanswered: frozenset[str] = frozenset()
    """The ids of the requests that it has left unanswered after a reminder."""
    at_next_step: frozenset[str] = frozenset()
    """The ids of the messages that will reach it after its next tool call."""
    turn: Turn | None = None
    """The turn that is running, or else the last one of this launch."""
    turn_is_seen: bool = True
    answer: str | None = None
    """The start of its last answer, on one line. It stays while the next turn runs."""
    is_blocked: bool = False
    """Whether its last turn's failure holds its wakes."""
    usage: Usage | None = None
    branch: str | None = None
    task: TaskView | None = None
    """The task that its name stands for."""
    label: str | None = None
    """What the user has renamed its pane to."""
    activity: str | None = None
    """The question of its dialog, or else the last step of the turn that is running."""

    @property
    def is_shell(self) -> bool:
        """A shell that was started as an agent is not one of these."""
        return not is_name(self.name)

    @property
    def open_task(self) -> TaskView | None:
        """This may be its own work, which nobody has assigned."""
        return self.task if self.task and self.task.is_open else None

    @property
    def task_title(self) -> str | None:
        task = self.open_task
        return task.title if task and task.is_assigned else None

    def to_status_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "harness": self.harness,
            "pid": self.pid,
            "rows": self.rows,
            "cols": self.cols,
            "state": self.state.value,
            "hold": self.hold,
            "unread": self.unread,
            "exit_status": self.exit_status,
            "folder": self.folder,
            "yolo": self.skips_permissions,
            "cut_off": self.cut_off,
            "start_error": self.start_error,
            "turn": self.turn and self.turn.to_json() | {"seen": self.turn_is_seen},
            "blocked": self.is_blocked,
            "usage": self.usage and self.usage.to_json(),
        }

    def to_overview_json(self) -> dict[str, object]:
        task = self.open_task
        return {
            "name": self.name,
            "harness": self.harness,
            "folder": self.folder,
            "state": self.status,
            "since": iso_time(self.since),
            "task": self.task_title,
            "task_id": task and task.id,
            "branch": self.branch,
            "added": task and task.added,
            "removed": task and task.removed,
            "answer": self.answer,
            "usage": self.usage and self.usage.to_json(),
            "unread": self.unread,
            "hold": self.hold,
        }


@dataclass(frozen=True)
class TeamView:
    channel: str
    project: str
    agents: Mapping[str, AgentView] = field(default_factory=dict)
    tasks: tuple[TaskView, ...] = ()
    """Oldest first, with the ended ones and the agents' own work."""
    needs: tuple[Need, ...] = ()
    pause_reason: str | None = None
    play_status: str | None = None
    usage: Usage | None = None
    budget: float = 0
    store_trouble: str | None = None
    watch_trouble: str | None = None
    has_window: bool = False
    is_looked_at: bool = False
    looked_at: float | None = None
    """When the user last stopped looking at it."""
    trouble: str | None = None
    """Why its host has not answered. The rest is then what it said last, if anything."""

    @property
    def is_paused(self) -> bool:
        return self.pause_reason is not None

    @property
    def open_tasks(self) -> list[TaskView]:
        return [task for task in self.tasks if task.is_assigned and task.is_open]

    @property
    def current_tasks(self) -> list[TaskView]:
        """The open tasks, and any other work whose change may yet be merged."""
        return [
            task
            for task in self.tasks
            if (task.is_assigned and task.is_open)
            or (task.change and task.change.files and not task.is_gone)
            if task.branch or task.awaits_review or task.state is not TaskState.DONE
        ]

    @property
    def unheld_tasks(self) -> list[TaskView]:
        """The open tasks that no agent's name stands for."""
        held = {agent.task.id for agent in self.agents.values() if agent.task}
        return [task for task in self.open_tasks if task.id not in held]

    @property
    def mail_warning(self) -> str | None:
        if self.store_trouble:
            return f"Mail is held: {self.store_trouble}"
        return self.watch_trouble and f"Mail may be late: {self.watch_trouble}"

    def in_brief(self) -> "TeamView":
        """Without the long parts, since it goes to every other window at each change."""
        agents = {
            name: replace(agent, turn=None, task=agent.open_task and agent.open_task.in_brief())
            for name, agent in self.agents.items()
        }
        tasks = tuple(task.in_brief() for task in self.open_tasks)
        return replace(self, agents=agents, tasks=tasks)

    def to_status_json(self) -> dict[str, object]:
        return {
            "channel": self.channel,
            "paused": self.is_paused,
            "pause_reason": self.pause_reason,
            "play": self.play_status,
            "trouble": self.store_trouble or self.watch_trouble,
            "needs_you": [need.text for need in self.needs],
            "usage": self.usage and self.usage.to_json(),
            "budget_usd": self.budget or None,
            "agents": [agent.to_status_json() for agent in self.agents.values()],
        }

    def to_overview_json(self) -> dict[str, object]:
        return {
            "channel": self.channel,
            "project": self.project,
            "trouble": self.trouble,
            "paused": self.is_paused,
            "usage": self.usage and self.usage.to_json(),
            "agents": [agent.to_overview_json() for agent in self.agents.values()],
            "tasks": [task.to_overview_json() for task in self.open_tasks],
            "needs": [need.to_json() for need in self.needs],
        }


@dataclass(frozen=True, kw_only=True)
class WindowView(TeamView):
    """Adds what only a window in the team's own host needs."""

    home: Path
    settings: "Settings"
    saved_agents: tuple[str, ...]
    """The agents that `resume` would start."""
    busy: tuple[str, ...]
    """The agents whose turn a stop would cut off."""
    mail: "Overview"
    mail_revision: int
    """Grows whenever the channel may have changed."""
    theme: "Theme"
    theme_choice: str
    """The theme's name as the user chose it, which may be "auto"."""
    theme_error: str | None
    view_state: ViewState
    choices: Choices
    chosen_check: str | None
    draft: str
    sent: tuple[str, ...]
    lead: str | None
    shells: Mapping[str, AgentView]
    """The shells, which have panes but are not agents."""
    addressees: tuple[str, ...]
    """Who gets a draft that names nobody. If there are none, everyone does."""
    removed: frozenset[str]
    """The agents that have left the team, and have not come back."""
    new_after: int | None
    """The seq of the last message that was there before the user looked away."""


class TeamNeed(NamedTuple):
    channel: str
    need: Need

    @property
    def place(self) -> tuple[int, float]:
        """The most pressing comes first, and among equals the one that has waited longest."""
        return self.need.urgency, self.need.since


def queue_of(needs: Iterable[TeamNeed]) -> list[TeamNeed]:
    return sorted(needs, key=lambda one: one.place)


def needs_in(teams: Iterable[TeamView]) -> list[TeamNeed]:
    return queue_of(TeamNeed(team.channel, need) for team in teams for need in team.needs)
