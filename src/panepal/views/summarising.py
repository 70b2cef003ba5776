"""Makes a running team's summary."""

from panepal.agents.agent import RunningAgent
from panepal.agents.turns.model import TurnState
from panepal.harness import PaneState
from panepal.tasks.snapshot import TaskSnapshot
from panepal.team.team import Team
from panepal.text import one_line
from panepal.views.summary import AgentSummary, TaskSummary, TeamSummary

_LONGEST_ANSWER = 300

_OUTPUT_SHOWN = 200


def summarise(team: Team) -> TeamSummary:
    tasks = [task for task in team.tasks.snapshots() if task.is_assigned and task.is_open]
    return TeamSummary(
        channel=team.address.channel,
        project=team.record.project,
        agents=tuple(_of_agent(team, agent) for agent in team.agents.values()),
        tasks=tuple(
            TaskSummary(
                one.id,
                one.title,
                one.state.value,
                one.agent,
                one.branch,
                *_lines(one),
                one.detail,
                one.output[-_OUTPUT_SHOWN:],
            )
            for one in tasks
        ),
        needs=tuple(team.needs),
        is_paused=team.monitor.overview.pause is not None,
        usage=team.spending.total,
        has_window=bool(team.listeners),
        is_looked_at=team.last_look.is_looking,
        looked_at=team.last_look.ended_at,
    )


def _of_agent(team: Team, agent: RunningAgent) -> AgentSummary:
    found = team.tasks.of_agent(agent.name)
    task = team.tasks.snapshot(found) if found else None
    task = task if task and task.is_open else None
    state, since = _state_of(agent)
    added, removed = _lines(task)
    answer = team.turns.last_answer(agent.name)
    return AgentSummary(
        name=agent.name,
        harness=agent.harness.name,
        folder=agent.record.folder,
        state=state,
        since=since,
        task=task.title if task and task.is_assigned else None,
        task_id=task.id if task else None,
        branch=(task.branch if task else None) or team.turns.branch_of(agent.name),
        added=added,
        removed=removed,
        answer=answer
        and one_line(" ".join(answer[: 4 * _LONGEST_ANSWER].split()), _LONGEST_ANSWER),
        usage=team.spending.of(agent.name),
        unread=team.monitor.overview.unread.get(agent.name, 0),
        hold=agent.delivery.hold,
    )


def _state_of(agent: RunningAgent) -> tuple[str, float]:
    turn = agent.delivery.turn
    if not (agent.harness.wakeable or agent.ending):
        return "running", agent.started_at
    if turn and turn.state is TurnState.RUNNING:
        if agent.state in (PaneState.READY, PaneState.BUSY):
            return PaneState.BUSY.value, turn.since
    elif turn and agent.state is PaneState.READY:
        return turn.state.value, turn.since
    return agent.state.value, agent.state_since


def _lines(task: TaskSnapshot | None) -> tuple[int | None, int | None]:
    return (task.change.added, task.change.removed) if task and task.change else (None, None)
