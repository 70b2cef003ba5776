"""The dialogs that merge a task, and show a check's output."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static
from textual.widgets.selection_list import Selection

from panepal.tasks.model import HeldFile, MergeOptions, Verdict
from panepal.tasks.status import TaskView
from panepal.text import one_line, visible
from panepal.window.dialogs.base import Dialog, TextBox, TickBox, TickList, close_button

MergeWay = Literal["merge", "squash", "pull_request"]
_WAYS: dict[MergeWay, str] = {"merge": "Merge", "squash": "Squash", "pull_request": "Pull request"}


class MergeDialog(Dialog):
    """Its keys are digits, so text meant for a pane cannot merge by accident."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"choose('{way}')") for number, way in enumerate(_WAYS, 1)),
        Binding("n", "close"),
        Binding("e", "edit_message"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]

    def __init__(
        self,
        question: Content,
        task: TaskView,
        has_failed_check: bool,
        merge: Callable[[MergeWay, MergeOptions], object],
    ) -> None:
        super().__init__()
        self._question = question
        self._held = task.held
        self._message = task.message
        self._message_box = TextBox(task.message)
        self._message_box.border_title = "Message (e)"
        self._has_failed_check = has_failed_check
        self._merge = merge

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False):
            yield Static(self._question)
            yield self._message_box
            if self._held:
                yield Static("\nTick the files to include. The others are left out.")
                yield TickList(*map(_choice_of, self._held), compact=True)
            if self._has_failed_check:
                yield TickBox("Merge without the check", compact=True)
            with Horizontal(classes="buttons"):
                for number, (way, label) in enumerate(_WAYS.items(), 1):
                    action = f"screen.choose({way!r})"
                    yield Button(f"{label} ({number})", "primary", action=action, compact=True)
                yield close_button("Cancel (n)")

    def action_edit_message(self) -> None:
        self._message_box.focus()

    def on_text_box_submitted(self) -> None:
        self.query_one("#cancel").focus()

    def action_choose(self, way: MergeWay) -> None:
        message = self._message_box.text.strip()
        ticked = [path for one in self.query(TickList) for path in one.selected]
        options = MergeOptions(
            squash=way == "squash",
            message=message if message not in ("", self._message) else None,
            no_check=any(box.value for box in self.query(TickBox)),
            include=tuple(ticked),
            exclude=tuple(
                file.path for file in self._held if file.may_be_excluded and file.path not in ticked
            ),
        )
        self.close_and(partial(self._merge, way, options))


def _choice_of(file: HeldFile) -> Selection[str]:
    label = Content(one_line(f"{file.path} {file.reason}"))
    return Selection(label, file.path, disabled=not file.may_be_included)


class CheckOutput(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close"), Binding("y", "copy")]

    def __init__(self, check: Verdict, result: Content, copy: Callable[[str], None]) -> None:
        super().__init__()
        self._check = check
        self._result = result
        self._copy = copy

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = self._result
            yield Static(Content.styled(f"$ {one_line(self._check.by, 200)}", "bold"))
            with VerticalScroll():
                yield Static(Content(visible(self._check.output).expandtabs() or "No output."))
            with Horizontal(classes="buttons"):
                yield Button("Copy (y)", action="screen.copy", compact=True)
                yield close_button("Close")

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def action_copy(self) -> None:
        self.close_and(partial(self._copy, visible(self._check.output)))
