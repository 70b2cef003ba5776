"""Reads a running team into its view."""

import re

from panepal.agents.agent import RunningAgent
from panepal.agents.turns.model import TurnState
from panepal.harness import PaneState
from panepal.team.team import Team
from panepal.terminal import capture
from panepal.text import one_line
from panepal.views.team_view import AgentView, TeamView, WindowView

_LONGEST_ANSWER = 300
_BORDER = re.compile(r" *[╭┌]?─{20}")
_QUESTION = re.compile(r"\W*([^\W\d].*?\S\?)(?:\s|$)")
_SHORTEST_DIALOG = 3
_TALLEST_WITHOUT_BORDER = 12


def view_of(team: Team) -> TeamView:
    monitor = team.supervisor.monitor
    pause = monitor.overview.pause
    play = monitor.play_runner
    return TeamView(
        channel=team.address.channel,
        project=team.record.project,
        agents={name: _agent_view(team, agent) for name, agent in team.agents.items()},
        tasks=team.tasks.board.views(),
        needs=tuple(team.needs),
        pause_reason=pause.reason if pause else None,
        play_status=play.status if play else team.tasks.board.play_status,
        usage=team.supervisor.spending.total,
        budget=team.settings.budget,
        store_trouble=monitor.trouble,
        watch_trouble=monitor.watch_trouble,
        has_window=bool(team.listeners),
        is_looked_at=team.last_look.is_looking,
        looked_at=team.record.looked_at,
    )


def window_view_of(team: Team) -> WindowView:
    record = team.record
    monitor = team.supervisor.monitor
    shells = team.agents.shells.panes
    return WindowView(
        **vars(view_of(team)),
        home=team.address.home,
        settings=team.settings,
        saved_agents=tuple(agent.name for agent in record.seats),
        busy=tuple(team.supervisor.busy),
        mail=monitor.overview,
        mail_revision=monitor.revision,
        theme=team.themes.theme,
        theme_choice=team.themes.chosen,
        theme_error=team.themes.error,
        view_state=record.view,
        choices=record.choices,
        chosen_check=team.tasks.board.chosen_check,
        draft=record.draft,
        sent=tuple(record.sent),
        lead=team.tasks.board.lead,
        shells={name: _agent_view(team, shell) for name, shell in shells.items()},
        addressees=tuple(record.addressees),
        removed=frozenset(team.agents.removed.difference(team.agents)),
        new_after=team.last_look.new_after,
    )


def _agent_view(team: Team, agent: RunningAgent) -> AgentView:
    name = agent.name
    delivery = agent.delivery
    turns = team.supervisor.turns
    live = team.tasks.board.of_agent(name, or_reviewer=True)
    task = team.tasks.board.view(live) if live else None
    status, since = _status_of(agent)
    answer = " ".join((turns.last_answer(name) or "")[: 4 * _LONGEST_ANSWER].split())
    return AgentView(
        name=name,
        harness=agent.harness.name,
        folder=agent.record.folder,
        status=status,
        since=since,
        state=agent.state,
        harness_title=agent.harness.title,
        is_wakeable=agent.harness.wakeable,
        skips_permissions=agent.skips_permissions,
        pid=agent.pane.program.pid,
        cols=agent.terminal.cols,
        rows=agent.terminal.rows,
        cut_off=name in turns.cut_off,
        exit_status=agent.pane.program.exit_status,
        ending=agent.ending,
        start_error=agent.start_error,
        unread=team.supervisor.monitor.overview.unread.get(name, 0),
        hold=delivery.hold,
        stuck=delivery.stuck,
        woken_for=delivery.woken_for,
        unanswered=delivery.unanswered,
        at_next_step=delivery.at_next_step,
        turn=delivery.turn,
        turn_is_seen=turns.last(agent).is_seen,
        answer=one_line(answer, _LONGEST_ANSWER) or None,
        is_blocked=delivery.is_blocked,
        usage=team.supervisor.spending.of(name),
        branch=(task.branch if task and task.is_open else None) or turns.branch_of(name),
        task=task,
        label=agent.record.label,
        activity=_activity_of(agent),
    )


def _activity_of(agent: RunningAgent) -> str | None:
    if agent.state is PaneState.DIALOG:
        return question_on(capture(agent.terminal))
    turn = agent.delivery.turn
    step = agent.hooks.last_step
    if step and turn and turn.state is TurnState.RUNNING and step.at >= turn.started_at:
        return step_in_brief(step.text, agent.record.folder)
    return None


def question_on(screen: str) -> str | None:
    """A dialog stands below the conversation. A question above its top is not its own."""
    lines = [line for line in screen.splitlines() if line.strip(" │┃")]
    borders = [at for at, line in enumerate(lines[:-_SHORTEST_DIALOG]) if _BORDER.match(line)]
    dialog = lines[borders[-1] + 1 :] if borders else lines[-_TALLEST_WITHOUT_BORDER:]
    questions = [found[1] for line in dialog if (found := _QUESTION.match(line))]
    return one_line(questions[-1], _LONGEST_ANSWER) if questions else None


def step_in_brief(text: str, folder: str) -> str:
    """A path, a command, or the line of a patch that names its first file."""
    lines = text.replace(f"{folder}/", "").strip().splitlines()
    is_patch = len(lines) > 1 and lines[0].startswith("*** ")
    return one_line(lines[1].lstrip("* ") if is_patch else " ".join(lines), _LONGEST_ANSWER)


def _status_of(agent: RunningAgent) -> tuple[str, float]:
    turn = agent.delivery.turn
    if not (agent.harness.wakeable or agent.ending):
        return "running", agent.started_at
    if turn and turn.state is TurnState.RUNNING:
        if agent.state in (PaneState.READY, PaneState.BUSY):
            return PaneState.BUSY.value, turn.since
    elif turn and agent.state is PaneState.READY:
        return turn.state.value, turn.since
    return agent.state.value, agent.state_since
