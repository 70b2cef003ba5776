"""What the list holds: one team's lines by group, or all teams' lines by project."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from textual.content import Content

from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.times import time_of
from panepal.views.all_teams import SavedTeam
from panepal.views.task_list import Group, Line, lines_of
from panepal.views.team_view import TeamView, WindowView
from panepal.views.words import Label, Tone
from panepal.window.task_labels import joined

STOPPED = "stopped"


class Section(NamedTuple):
    heading: Content
    lines: Sequence[Line] = ()
    notes: Sequence[Content] = ()
    """These cannot be chosen."""


def by_group(team: WindowView, ended: Sequence[TaskView]) -> list[Section]:
    lines = lines_of(team, list(team.shells.values()), ended)
    sections = [
        Section(Content.styled(group, _look_of(group)), list(own))
        for group, own in groupby(lines, lambda line: line.group)
    ]
    reserved = [
        Content.assemble(
            one_line(one.pattern, 200),
            (f" · {one_line(one.holder)} · until {time_of(one.until)}", "$muted"),
        )
        for one in team.mail.reservations
    ]
    if reserved:
        sections.append(Section(Content.styled("Reserved files", "bold $muted"), notes=reserved))
    return sections


def by_project(teams: Sequence[TeamView], stopped: Sequence[SavedTeam]) -> list[Section]:
    """The first of the teams is the window's own."""
    sections = [_project(team, is_own=team is teams[0]) for team in teams]
    if stopped:
        heading = Content.styled("Stopped", "bold $muted")
        sections.append(Section(heading, [_stopped_line(team) for team in stopped]))
    return sections


def filtered(sections: Sequence[Section], typed: str) -> list[Section]:
    if not typed.strip():
        return list(sections)
    found = (
        Section(one.heading, [line for line in one.lines if line.matches(typed)])
        for one in sections
    )
    return [one for one in found if one.lines]


def _look_of(group: Group) -> str:
    return "bold $warning" if group is Group.NEEDS_YOU else "bold $muted"


def _project(team: TeamView, *, is_own: bool) -> Section:
    heading = joined(
        Content.styled(team.channel, "bold $primary"),
        Content.styled("this window" if is_own else "", "$primary"),
        Content.styled("paused" if team.is_paused else "", "bold $warning"),
        Content.styled(str(team.usage or ""), "$muted"),
        Content.styled(_short_path(team.project), "$muted"),
    )
    notes = [Content.styled(one_line(team.trouble), "$error")] if team.trouble else []
    return Section(heading, lines_of(team), notes)


def _stopped_line(team: SavedTeam) -> Line:
    doing = f"{one_line(', '.join(team.agents), 60)} · {_short_path(team.project)}"
    stage = Label(STOPPED, Tone.QUIET, "■")
    return Line(team.channel, STOPPED, Group.ENDED, team.channel, stage, doing)


def _short_path(folder: str) -> str:
    path = Path(folder)
    home = Path.home()
    return one_line(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else folder)
