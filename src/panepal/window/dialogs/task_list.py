from collections.abc import Callable, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from panepal.names import ANY
from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.times import time_of
from panepal.views.team_view import WindowView
from panepal.window import task_labels as labels
from panepal.window.dialogs.dialog import Dialog


class TaskList(Dialog):
    """The tasks with their overlaps, and the reserved files."""

    def __init__(
        self,
        team: WindowView,
        tasks: Sequence[TaskView],
        show: Callable[[str], object],
        assign: Callable[[], object],
    ) -> None:
        super().__init__()
        self._team = team
        self._tasks = tasks
        self._choices: list[Callable[[], object]] = [
            *(partial(show, task.id) for task in tasks),
            assign,
        ]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            lead = self._team.lead
            box.border_title = Content(f"Tasks, led by {lead}" if lead else "Tasks")
            box.border_subtitle = "enter shows the change · esc closes"
            yield OptionList(*map(_entry, self._tasks), Content("Assign a task…"), compact=True)
            reserved = [
                Content.assemble(
                    one_line(one.pattern, 200),
                    (f" · {one_line(one.holder)} · until {time_of(one.until)}", "$muted"),
                )
                for one in self._team.mail.reservations
            ]
            if reserved:
                heading = Content.styled("\nReserved files", "bold $muted")
                yield Static(Content("\n").join([heading, *reserved]))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close_and(self._choices[event.option_index])


def _entry(task: TaskView) -> Content:
    facts = labels.joined(
        Content(task.agent or ANY),
        labels.state_label(task),
        labels.counts_label(task),
        labels.behind_label(task),
    )
    stopped = f"Its merge stopped at {labels.path_list(task.conflicts)}" if task.conflicts else ""
    lines = (
        facts,
        labels.joined(labels.approval_label(task), labels.check_label(task)),
        Content.styled(one_line(task.detail or "", 200), "$muted"),
        Content.styled(stopped, "$error"),
        *map(labels.overlap_line, task.overlaps),
    )
    title = Content.assemble((task.title, "bold"), (f" {task.id}", "$muted"))
    return Content("\n  ").join([title, *filter(None, lines)])
