"""A team at one moment, as immutable data. The window and `status` show nothing else of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from panepal.agents.agent import RunningAgent
from panepal.agents.turns.model import Turn, Usage
from panepal.config import Settings
from panepal.config.themes import Theme
from panepal.harness import PaneState
from panepal.mail.model.types import Overview
from panepal.tasks.snapshot import TaskSnapshot
from panepal.team.team import Team
from panepal.team.view_state import ViewState
from panepal.views.summary import Need


@dataclass(frozen=True)
class AgentSnapshot:
    name: str
    harness: str
    harness_title: str
    is_wakeable: bool
    skips_permissions: bool
    folder: str
    pid: int
    cols: int
    rows: int
    state: PaneState
    cut_off: bool
    """Whether its last turn was cut off when the team stopped."""
    exit_status: int | None
    ending: str | None
    """How its program ended, in words that can follow its name."""
    start_error: str | None
    unread: int
    hold: str | None
    """Why its wake has to wait."""
    stuck: str | None
    """Why its mail will not arrive without the person's help."""
    woken_for: frozenset[str]
    """The ids of the messages that it has been woken for."""
    unanswered: frozenset[str]
    """The ids of the requests that it has left unanswered after a reminder."""
    turn: Turn | None = None
    """The turn that is running, or else the last one of this launch."""
    turn_is_seen: bool = True
    is_blocked: bool = False
    """Whether its last turn's failure holds its wakes."""
    usage: Usage | None = None
    task: TaskSnapshot | None = None
    """The task that its name stands for."""
    at_next_step: frozenset[str] = frozenset()
    """The ids of the messages that will reach it after its next tool call."""


@dataclass(frozen=True)
class TeamSnapshot:
    home: Path
    channel: str
    project: Path
    settings: Settings
    agents: Mapping[str, AgentSnapshot]
    saved_agents: tuple[str, ...]
    """The agents that `resume` would start."""
    busy: tuple[str, ...]
    """The agents whose turn a stop would cut off."""
    needs: tuple[Need, ...]
    play_status: str | None
    mail: Overview
    mail_revision: int
    """Grows whenever the channel may have changed."""
    store_trouble: str | None
    watch_trouble: str | None
    theme: Theme
    theme_choice: str
    """The theme's name as the person chose it, which may be "auto"."""
    theme_error: str | None
    view_state: ViewState
    draft: str
    sent: tuple[str, ...]
    usage: Usage | None = None
    tasks: tuple[TaskSnapshot, ...] = ()
    """Oldest first, with the ended ones and the agents' own work."""
    lead: str | None = None
    shells: Mapping[str, AgentSnapshot] = field(default_factory=dict)
    """The quick shells, which have panes but are not agents."""
    addressees: tuple[str, ...] = ()
    """Who gets a draft that names nobody. None at all is everyone."""
    removed: frozenset[str] = frozenset()
    """The agents that have left the team, and have not come back."""
    new_after: int | None = None
    """The seq of the last message that was there before the person looked away."""

    @property
    def mail_warning(self) -> str | None:
        if self.store_trouble:
            return f"Mail is held: {self.store_trouble}"
        return self.watch_trouble and f"Mail may be late: {self.watch_trouble}"


def take_snapshot(team: Team) -> TeamSnapshot:
    record = team.record
    monitor = team.monitor
    agents = {name: _agent_snapshot(team, agent) for name, agent in team.agents.items()}
    return TeamSnapshot(
        home=team.address.home,
        channel=team.address.channel,
        project=Path(record.project),
        settings=team.settings,
        agents=MappingProxyType(agents),
        saved_agents=tuple(agent.name for agent in record.seats),
        busy=tuple(team.busy),
        needs=tuple(team.needs),
        play_status=monitor.play_runner.status if monitor.play_runner else None,
        mail=monitor.overview,
        mail_revision=monitor.revision,
        store_trouble=monitor.trouble,
        watch_trouble=monitor.watch_trouble,
        theme=team.themes.theme,
        theme_choice=team.themes.chosen,
        theme_error=team.themes.error,
        view_state=record.view,
        draft=record.draft,
        sent=tuple(record.sent),
        usage=team.spending.total,
        tasks=team.tasks.snapshots(),
        lead=team.tasks.record.lead,
        shells={name: _agent_snapshot(team, shell) for name, shell in team.shells.panes.items()},
        addressees=tuple(team.notes.addressees),
        removed=frozenset(team.removed - agents.keys()),
        new_after=team.last_look.new_after,
    )


def _agent_snapshot(team: Team, agent: RunningAgent) -> AgentSnapshot:
    task = team.tasks.of_agent(agent.name)
    return AgentSnapshot(
        name=agent.name,
        harness=agent.harness.name,
        harness_title=agent.harness.title,
        is_wakeable=agent.harness.wakeable,
        skips_permissions=agent.skips_permissions,
        folder=agent.record.folder,
        pid=agent.pane.program.pid,
        cols=agent.terminal.cols,
        rows=agent.terminal.rows,
        state=agent.state,
        cut_off=agent.name in team.turns.cut_off,
        exit_status=agent.pane.program.exit_status,
        ending=agent.ending,
        start_error=agent.start_error,
        unread=team.monitor.overview.unread.get(agent.name, 0),
        hold=agent.delivery.hold,
        stuck=agent.delivery.stuck,
        woken_for=agent.delivery.woken_for,
        unanswered=agent.delivery.unanswered,
        turn=agent.delivery.turn,
        turn_is_seen=team.turns.last(agent).is_seen,
        is_blocked=agent.delivery.is_blocked,
        usage=team.spending.of(agent.name),
        task=team.tasks.snapshot(task) if task else None,
        at_next_step=agent.delivery.at_next_step,
    )
