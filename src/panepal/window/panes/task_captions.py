"""Fits an agent's task into the captions of its frame."""

from collections.abc import Sequence

from textual.content import Content

from panepal.tasks.status import TaskState, TaskView
from panepal.text import one_line
from panepal.views import words
from panepal.window import task_labels as labels
from panepal.window.panes.captions import fitting

_SHORTEST_TITLE = 8
_TITLE_WORTH_A_SHORTER_STATE = 20
_SHORTEST_NOTE = 32


def title_with_task(titles: Sequence[Content], task: TaskView | None, width: int) -> Content:
    """The pane's state gives up its time for the task's title, but not its words."""
    if not (task and task.is_assigned and task.is_open):
        return fitting(titles, width)
    gap = labels.DOT.cell_length
    wanted = min(Content(task.title).cell_length, _TITLE_WORTH_A_SHORTER_STATE)
    state = fitting(titles[:-1], width - wanted - gap)
    if (room := width - state.cell_length - gap) < min(_SHORTEST_TITLE, wanted):
        return fitting(titles, width)
    return labels.joined(state, Content(task.title).truncate(room, ellipsis=True))


def footnote_with_task(
    footnotes: Sequence[Content], task: TaskView | None, width: int, *, is_pressing: bool
) -> tuple[Content, Content]:
    """The part about the change, and the whole footnote. A pressing note is fitted first."""
    if not (task and task.change) or task.is_gone:
        return Content(), fitting(footnotes, width)
    changes = _changes(task)
    gap = labels.DOT.cell_length
    if is_pressing:
        note = fitting(footnotes, room := width - changes[-2].cell_length - gap)
        if room >= _SHORTEST_NOTE:
            note = note.truncate(room, ellipsis=True)
        change = fitting([*changes, Content()], width - note.cell_length - gap)
    else:
        change = fitting(changes, width)
        note = fitting([*footnotes, Content()], width - change.cell_length - gap)
    return change, labels.joined(change, note)


def _changes(task: TaskView) -> list[Content]:
    counts = labels.counts_label(task)
    behind = labels.styled(words.behind_label(task))
    overlap = labels.styled(words.breakage_label(task) or words.overlap_label(task))
    branch = one_line(task.branch or "")
    branches = (branch, f"…/{branch.rpartition('/')[2]}" if "/" in branch else branch, "")
    behind_mark = f" ↓{task.behind}" if behind else ""
    marks = Content.styled(f"{behind_mark} !" if overlap else behind_mark, "$warning")
    address = Content.styled((task.address or "").removeprefix("http://"), "$primary")
    counts = labels.joined(counts, address)
    # The frame's top says whether the agent works, but not what else is happening to its task.
    stage = labels.state_label(task)
    stage = Content() if stage.plain in (TaskState.WORKING, TaskState.QUEUED) else stage
    facts = labels.joined(stage, counts, behind, overlap)
    return [
        *(labels.joined(Content.styled(one, "$muted"), facts) for one in branches),
        counts + marks,
        counts,
    ]
