"""A task in few words, for its frame, the lists of tasks and the diff view."""

from collections.abc import Sequence

from textual.content import Content

from panepal.names import HUMAN
from panepal.tasks.snapshot import Overlap, TaskSnapshot, TaskState
from panepal.text import one_line
from panepal.views.team_view import TeamSnapshot

DOT = Content.styled(" · ", "$muted")

_PATHS_NAMED = 3
_STATE_LOOKS = {
    TaskState.WORKING: "$accent",
    TaskState.BLOCKED: "bold $error",
    TaskState.DONE: "$success",
    TaskState.MERGED: "bold $success",
}


def has_landed(task: TaskSnapshot) -> bool:
    """A cancelled task has not: its worktree stays, to be merged or discarded."""
    return task.state in (TaskState.MERGED, TaskState.DISCARDED)


def current_tasks(team: TeamSnapshot) -> list[TaskSnapshot]:
    """The open tasks, and any other work whose change may yet be merged."""
    return [
        task
        for task in team.tasks
        if (task.is_assigned and task.is_open)
        or (task.change and task.change.files and not has_landed(task))
        if task.branch or task.awaits_review or task.state is not TaskState.DONE
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def joined(*parts: Content | None) -> Content:
    """`DOT.join` would count one dot too many in the width, once the dot has been measured."""
    return Content.assemble(*[one for part in parts if part for one in (DOT, part)][1:])


def state_label(task: TaskSnapshot) -> Content:
    if task.awaits_review:
        return Content.styled("to review", "bold $success")
    if not task.is_assigned:
        return Content()
    return Content.styled(task.state.value, _STATE_LOOKS.get(task.state, "$muted"))


def counts_label(task: TaskSnapshot) -> Content:
    return lines_label(task.change.added, task.change.removed) if task.change else Content()


def lines_label(added: int | None, removed: int | None) -> Content:
    if added is None or removed is None:
        return Content()
    return Content.assemble((f"+{added:,}", "$success"), " ", (f"−{removed:,}", "$error"))


def behind_label(task: TaskSnapshot) -> Content:
    is_behind = task.behind and not has_landed(task)
    return Content.styled(f"{task.behind:,} behind" if is_behind else "", "$warning")


def overlap_label(task: TaskSnapshot) -> Content:
    if task.conflicts:
        return Content.styled("conflict", "bold $error")
    if any(one.conflicts for one in task.overlaps):
        return Content.styled("would conflict", "$error")
    return Content.styled("overlap" if task.overlaps else "", "$warning")


def overlap_line(overlap: Overlap) -> Content:
    other = overlap.agent or f"task {overlap.task}"
    if overlap.conflicts:
        text = f"Would conflict with {other} in {path_list(overlap.conflicts)}"
        return Content.styled(text, "$error")
    outcome = "a conflict is not ruled out" if overlap.conflicts is None else "no conflict so far"
    return Content.styled(f"{other} also changes {path_list(overlap.paths)}; {outcome}", "$warning")


def path_list(paths: Sequence[str]) -> str:
    named = ", ".join(one_line(path, 60) for path in paths[:_PATHS_NAMED])
    return f"{named} and {len(paths) - _PATHS_NAMED:,} more" if paths[_PATHS_NAMED:] else named


def check_label(task: TaskSnapshot) -> Content:
    if not (check := task.check):
        return Content()
    text, look = ("✓ check passed", "$success") if check.passed else ("✗ check failed", "$error")
    return _stale(text) if task.is_stale(check) else Content.styled(text, look)


def approval_label(task: TaskSnapshot) -> Content:
    if not (approval := task.approval):
        return Content()
    text = f"✓ approved by {'you' if approval.by == HUMAN else one_line(approval.by, 40)}"
    return _stale(text) if task.is_stale(approval) else Content.styled(text, "$success")


def _stale(verdict: str) -> Content:
    return Content.styled(f"stale: {verdict[2:]}", "$warning")
