"""A task in few words, for its frame, the lists of tasks and the diff view."""

from collections.abc import Sequence

from textual.content import Content

from panepal import text
from panepal.tasks.status import Overlap, TaskView
from panepal.text import one_line
from panepal.views import words
from panepal.views.words import Label, Tone

DOT = Content.styled(" · ", "$muted")

_PATHS_NAMED = 3
LOOKS = {
    Tone.QUIET: "$muted",
    Tone.BUSY: "$accent",
    Tone.GOOD: "$success",
    Tone.HELD: "$warning",
    Tone.BAD: "bold $error",
}


def styled(label: Label | None) -> Content:
    if label is None:
        return Content()
    return Content.styled(f"{label.glyph} {label.text}".strip(), LOOKS[label.tone])


def joined(*parts: Content | None) -> Content:
    """`DOT.join` would count one dot too many in the width, once the dot has been measured."""
    return Content.assemble(*[one for part in parts if part for one in (DOT, part)][1:])


def state_label(task: TaskView) -> Content:
    label = words.task_label(task)
    return Content.styled(label.text, LOOKS[label.tone]) if label else Content()


def counts_label(task: TaskView | None) -> Content:
    if task is None or task.added is None or task.removed is None:
        return Content()
    return Content.assemble((f"+{task.added:,}", "$success"), " ", (f"−{task.removed:,}", "$error"))


def overlap_line(overlap: Overlap) -> Content:
    other = overlap.agent or f"task {overlap.task}"
    if overlap.conflicts:
        line = f"Would conflict with {other} in {path_list(overlap.conflicts)}"
        return Content.styled(line, "$error")
    outcome = "a conflict is not ruled out" if overlap.conflicts is None else "no conflict so far"
    return Content.styled(f"{other} also changes {path_list(overlap.paths)}; {outcome}", "$warning")


def path_list(paths: Sequence[str]) -> str:
    return text.path_list([one_line(path, 60) for path in paths], most=_PATHS_NAMED)
