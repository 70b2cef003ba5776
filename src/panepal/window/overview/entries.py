"""The lines of the overview, each with what choosing it does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from panepal.tasks.status import TaskView
from panepal.team.view_state import Destination, Switch
from panepal.text import one_line
from panepal.times import age_at
from panepal.views.all_teams import SavedTeam
from panepal.views.team_view import AgentView, TeamNeed, TeamView, needs_in
from panepal.views.words import state_label
from panepal.window.commands import OverviewCommand, link
from panepal.window.task_labels import counts_label, joined, styled

START_ID = "start"

_NARROWEST_ON_ONE_LINE = 140
_NEEDS_SHOWN = 100
_WIDEST_NAME = 20
_WIDEST_TASK = 34
_WIDEST_BRANCH = 30


@dataclass(frozen=True)
class Entry:
    """One with no id is a heading."""

    text: Content
    id: str | None = None
    switch: Switch | None = None
    task: str | None = None
    need: TeamNeed | None = None


def entries_of(teams: Sequence[TeamView], stopped: Sequence[SavedTeam], width: int) -> list[Entry]:
    """The first of the teams is the window's own."""
    agents = [agent for team in teams for agent in team.agents.values()]
    widths = [max(map(len, column)) for column in zip(*map(_cells, agents), strict=True)]
    groups = [list(_needs(teams, width))]
    groups += [list(_team(team, team is teams[0], widths, width)) for team in teams]
    if stopped:
        groups.append([Entry(Content.styled("Stopped", "bold")), *map(_stopped, stopped)])
    groups += [[Entry(Content.styled("+ Start a team in another folder…", "$primary"), START_ID)]]
    return [entry for group in groups if group for entry in (Entry(Content(" ")), *group)][1:]


def _needs(teams: Sequence[TeamView], width: int) -> Iterator[Entry]:
    if not (needs := needs_in(teams)):
        yield Entry(Content.styled("Nothing needs you.", "$muted"))
        return
    yield Entry(Content.styled(f"Needs you ({len(needs)})", "bold $accent"))
    channel_width = max(len(one.channel) for one in needs)
    dismiss = link(" dismiss", "$muted", OverviewCommand.DISMISS)
    for one in needs[:_NEEDS_SHOWN]:
        channel, need = one
        text = Content.assemble(
            ("▲ ", "bold $warning") if need.blocks else ("· ", "$muted"),
            (f"{age_at(need.since):>3}  ", "$muted"),
            (f"{channel:<{channel_width}}  ", "bold"),
            one_line(need.text, 300),
        )
        yield Entry(
            text.truncate(max(width - len(dismiss), 1), ellipsis=True, pad=True) + dismiss,
            f"need {channel} {need.key}",
            Switch(channel, Destination(need=need.key)),
            need.task,
            one,
        )
    if needs[_NEEDS_SHOWN:]:
        yield Entry(Content.styled(f"and {len(needs) - _NEEDS_SHOWN} more", "$muted"))


def _team(team: TeamView, is_own: bool, widths: Sequence[int], width: int) -> Iterator[Entry]:
    channel = team.channel
    heading = joined(
        Content.styled(channel, "bold $primary"),
        Content.styled("this window" if is_own else "", "$primary"),
        Content.styled("paused" if team.is_paused else "", "bold $warning"),
        Content.styled(str(team.usage or ""), "$muted"),
        Content.styled(_short_path(team.project), "$muted"),
    )
    yield Entry(heading)
    if team.trouble:
        trouble = Content.styled(f"  {one_line(team.trouble)}", "$error")
        yield Entry(trouble, f"team {channel}", Switch(channel))
    for agent in team.agents.values():
        switch = Switch(channel, Destination(pane=agent.name))
        task_id = agent.open_task.id if agent.open_task else None
        yield Entry(_agent(agent, widths, width), f"{channel}/{agent.name}", switch, task_id)
    for task in team.unheld_tasks:
        switch = Switch(channel, Destination(task=task.id))
        yield Entry(_task(task), f"task {channel} {task.id}", switch, task.id)


def _cells(agent: AgentView) -> list[Content]:
    branch = one_line(agent.branch or "")
    branch = branch if len(branch) <= _WIDEST_BRANCH else f"…{branch[1 - _WIDEST_BRANCH :]}"
    return [
        Content.styled(one_line(agent.name, _WIDEST_NAME), "bold"),
        Content.assemble(styled(state_label(agent.status)), (f" {age_at(agent.since)}", "$muted")),
        Content(one_line(agent.task_title or "")).truncate(_WIDEST_TASK, ellipsis=True),
        Content.styled(branch, "$muted"),
        counts_label(agent.open_task),
        Content.styled(str(agent.usage or ""), "$muted"),
    ]


def _agent(agent: AgentView, widths: Sequence[int], width: int) -> Content:
    cells = _cells(agent)
    answer = Content.styled(agent.answer or "", "italic")
    padded = [cell.truncate(one + 2, pad=True) for cell, one in zip(cells, widths, strict=True)]
    if width >= _NARROWEST_ON_ONE_LINE:
        return Content.assemble("  ", *(one for one in padded if len(one) > 2), answer)
    facts = joined(*cells[3:])
    first = Content.assemble("  ", *padded[:2], cells[2] or facts)
    later = filter(None, (cells[2] and facts, answer))
    return Content("\n").join([first, *(Content(" " * (widths[0] + 4)) + one for one in later)])


def _task(task: TaskView) -> Content:
    state = Content.styled(f"{task.state}, for {task.agent or 'any'}", "$muted")
    title = Content.assemble(("  task ", "$muted"), one_line(task.title))
    return joined(title, state, counts_label(task))


def _stopped(team: SavedTeam) -> Entry:
    text = joined(
        Content.assemble("  ", (team.channel, "bold")),
        Content(one_line(", ".join(team.agents), 60)),
        Content.styled(_short_path(team.project), "$muted"),
    )
    return Entry(text, f"stopped {team.channel}", Switch(team.channel, resumes=True))


def _short_path(folder: str) -> str:
    path = Path(folder)
    home = Path.home()
    return one_line(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else folder)
