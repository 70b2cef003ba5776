"""A team as a list: one line for each task or agent, grouped by who has to act next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from panepal.harness import PaneState
from panepal.tasks.status import TaskState, TaskView
from panepal.team.needs import Need
from panepal.text import one_line
from panepal.views import words
from panepal.views.team_view import AgentView, TeamView
from panepal.views.words import Label, Tone

_LONGEST_TEXT = 200
_AT_WORK = (PaneState.BUSY, PaneState.STARTING, PaneState.DIALOG, PaneState.UNKNOWN, "running")
_UNSEEN = "★"
_NEEDS_YOU = "▲"


class Group(StrEnum):
    NEEDS_YOU = "Needs you"
    WORKING = "Working"
    READY = "Ready"
    QUEUED = "Queued"
    SHELLS = "Shells"
    ENDED = "Ended"


_GLYPHS = {Group.WORKING: "◐", Group.QUEUED: "○", Group.SHELLS: "$"}


@dataclass(frozen=True)
class Line:
    channel: str
    key: str
    """Names it within its team, whichever group it is in."""
    group: Group
    title: str
    stage: Label
    doing: str = ""
    """What its agent is doing or asking, or else what it waits for."""
    since: float | None = None
    pane: str | None = None
    task: TaskView | None = None
    need: Need | None = None
    """The most pressing of those that are about it."""
    is_reviewer: bool = False
    """A reviewer's line follows that of its task."""

    @property
    def id(self) -> tuple[str, str]:
        return self.channel, self.key

    def matches(self, typed: str) -> bool:
        task = self.task
        known = (self.channel, self.group, self.title, self.stage.text, self.doing, self.pane)
        of_task = (task.id, task.title, task.branch) if task else ()
        text = " ".join(filter(None, (*known, *of_task))).casefold()
        return all(word in text for word in typed.casefold().split())


def lines_of(
    team: TeamView, shells: Sequence[AgentView] = (), ended: Sequence[TaskView] = ()
) -> list[Line]:
    """Within a group, the oldest comes first. Under "Needs you", the most pressing does."""
    families = [list(_lines_of_task(team, task)) for task in team.current_tasks]
    listed = {line.pane for family in families for line in family}
    families += [[_agent_line(team, one)] for one in team.agents.values() if one.name not in listed]
    for need in team.needs:
        _place_need(team, need, families)
    families += [[_shell_line(team, shell)] for shell in shells]
    families += [[_ended_line(team, task)] for task in ended]
    families = [_regrouped(family) for family in families]
    families.sort(key=_place)
    return [line for family in families for line in family]


def _lines_of_task(team: TeamView, task: TaskView) -> Iterator[Line]:
    agent = team.agents.get(task.agent or "")
    if agent and not task.is_assigned:
        yield replace(_agent_line(team, agent), key=f"task {task.id}", task=task)
        return
    group = _group_of(task)
    # An agent may have several tasks, and its pane says nothing of those that wait.
    is_its_turn = agent is not None and agent.task is not None and agent.task.id == task.id
    doing = task.detail or ""
    if earlier := next((one for one in team.tasks if doing == f"after {one.id}"), None):
        doing = f"after “{earlier.title}”"
    if group is Group.READY:
        doing = " · ".join(filter(None, (*_verdicts(task), doing))) or _doing(agent)
    else:
        overlap = words.overlap_label(task)
        # An agent may answer and then go on, and its task's check waits for that.
        if is_its_turn and agent and (not doing or (task.stage == "writing" and agent.activity)):
            doing = _doing(agent) or doing
        doing = " · ".join(filter(None, (doing, overlap.text if overlap else None)))
    yield Line(
        team.channel,
        f"task {task.id}",
        group,
        agent.label if agent and agent.label and is_its_turn else task.title,
        _stage_of(task, group),
        one_line(doing, _LONGEST_TEXT),
        agent.since if agent and is_its_turn else None,
        agent.name if agent else None,
        task,
    )
    for reviewer in filter(None, map(team.agents.get, task.reviewers)):
        line = _agent_line(team, reviewer)
        yield replace(line, title=f"{line.title} reviews", task=task, is_reviewer=True)


def _group_of(task: TaskView) -> Group:
    if task.state is TaskState.QUEUED and task.is_assigned:
        return Group.WORKING if task.stage == "setup" else Group.QUEUED
    if task.state is TaskState.BLOCKED:
        return Group.NEEDS_YOU
    is_at_work = task.state is TaskState.WORKING and task.is_assigned
    return Group.WORKING if is_at_work or task.stage == "landing" else Group.READY


def _stage_of(task: TaskView, group: Group) -> Label:
    glyph = _GLYPHS.get(group, "✓")
    if group is Group.WORKING:
        return Label(task.stage, Tone.BUSY, glyph)
    if task.stage == "pull_request" and group is Group.READY:
        return Label("pull request", Tone.GOOD, glyph)
    label = words.task_label(task) or Label("changed", Tone.QUIET)
    return label._replace(glyph="✕" if task.state is TaskState.CANCELLED else glyph)


def _verdicts(task: TaskView) -> list[str]:
    """What speaks against merging it comes first."""
    labels = (
        words.breakage_label(task),
        words.overlap_label(task),
        words.findings_label(task),
        words.check_label(task),
        words.approval_label(task),
    )
    known = sorted(filter(None, labels), key=lambda label: label.tone is not Tone.BAD)
    return [label.text for label in known]


def _agent_line(team: TeamView, agent: AgentView) -> Line:
    return Line(
        team.channel,
        f"agent {agent.name}",
        Group.WORKING if agent.status in _AT_WORK else Group.READY,
        agent.label or agent.name,
        words.state_label(agent.status),
        one_line(_doing(agent), _LONGEST_TEXT),
        agent.since,
        agent.name,
        agent.open_task if agent.open_task and not agent.open_task.is_assigned else None,
    )


def _doing(agent: AgentView | None) -> str:
    if agent is None:
        return ""
    if agent.status in _AT_WORK:
        return agent.activity or (f"waiting: {agent.hold}" if agent.stuck else "")
    return f"waiting: {agent.hold}" if agent.hold else agent.answer or ""


def _shell_line(team: TeamView, shell: AgentView) -> Line:
    task = next((one for one in team.current_tasks if one.folder == shell.folder), None)
    place = task.title if task and task.branch else shell.folder.rpartition("/")[2]
    stage = Label("", Tone.QUIET, _GLYPHS[Group.SHELLS])
    title = shell.label or shell.name
    return Line(
        team.channel,
        shell.name,
        Group.SHELLS,
        title,
        stage,
        f"in {one_line(place)}",
        pane=shell.name,
    )


def _ended_line(team: TeamView, task: TaskView) -> Line:
    stage = words.state_label(task.state)._replace(glyph="·")
    return Line(team.channel, f"task {task.id}", Group.ENDED, task.title, stage, task=task)


def _place_need(team: TeamView, need: Need, families: list[list[Line]]) -> None:
    """The needs come with the most pressing first. One that is about no line gets its own."""
    for family in families:
        for at, line in enumerate(family):
            if _is_about(need, line, team.agents):
                family[at] = line if line.need else _with_need(line, need, team.agents)
                return
    stage = Label("paused" if need.kind in ("loop", "budget") else need.kind, Tone.HELD)
    line = Line(team.channel, need.key, Group.NEEDS_YOU, need.sender or "panepal", stage)
    families.append([_with_need(line, need, team.agents)])


def _is_about(need: Need, line: Line, agents: Mapping[str, AgentView]) -> bool:
    if need.task:
        return line.key == f"task {need.task}"
    agent = agents.get(need.pane or need.sender or "")
    if agent is None or line.pane != agent.name:
        return False
    return line.task is None or agent.task is None or agent.task.id == line.task.id


def _with_need(line: Line, need: Need, agents: Mapping[str, AgentView]) -> Line:
    if not need.blocks:
        doing = line.doing if need.kind in ("review", "done") else _text_of(need)
        return replace(line, need=need, doing=doing, stage=line.stage._replace(glyph=_UNSEEN))
    doing = _text_of(need)
    if need.kind == "dialog":
        doing = agents[need.pane or ""].activity or "has a dialog open"
    elif need.kind == "failed":
        doing = doing.removeprefix("has stopped on ")
    elif need.task:
        doing = line.doing or doing
    tone = Tone.BAD if need.kind in ("exit", "failed", "blocked") else Tone.HELD
    stage = Label(line.stage.text, tone, _NEEDS_YOU)
    return replace(line, need=need, doing=doing, stage=stage, since=need.since)


def _text_of(need: Need) -> str:
    """Without the name that it begins with, which the line shows already."""
    text = one_line(need.text, _LONGEST_TEXT)
    name = need.pane or need.sender
    return text.removeprefix(f"{name}: ").removeprefix(f"{name} ") if name else text


def _regrouped(family: list[Line]) -> list[Line]:
    """A need that holds up no work moves no line, or lines would jump as the user looks at them."""
    is_held_up = any(line.need and line.need.blocks for line in family)
    group = Group.NEEDS_YOU if is_held_up else family[0].group
    return [
        replace(line, group=group, stage=line.stage._replace(glyph=_NEEDS_YOU))
        if line.group is Group.NEEDS_YOU
        else replace(line, group=group)
        for line in family
    ]


def _place(family: Sequence[Line]) -> tuple[int, tuple[float, float]]:
    group = family[0].group
    if group is not Group.NEEDS_YOU:
        return list(Group).index(group), (0, 0)
    places = [(line.need.urgency, line.need.since) for line in family if line.need]
    return 0, min(places, default=(float("inf"), 0))
