from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Button, Static
from textual.widgets.selection_list import Selection

from panepal.tasks.model import HeldFile, MergeOptions
from panepal.text import one_line
from panepal.window.dialogs.dialog import Dialog
from panepal.window.dialogs.ticks import TickBox, TickList

MergeWay = Literal["merge", "squash", "pull_request"]
_WAYS: dict[MergeWay, str] = {"merge": "Merge", "squash": "Squash", "pull_request": "Pull request"}


class MergeDialog(Dialog):
    """Its keys are digits, so that no word that was meant for a pane can merge anything."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"choose('{way}')") for number, way in enumerate(_WAYS, 1)),
        Binding("n", "close"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]

    def __init__(
        self,
        question: Content,
        held: Sequence[HeldFile],
        has_failed_check: bool,
        merge: Callable[[MergeWay, MergeOptions], object],
    ) -> None:
        super().__init__()
        self._question = question
        self._held = held
        self._has_failed_check = has_failed_check
        self._merge = merge

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(self._question)
            if self._held:
                yield Static("\nTick the files to land. The others are left behind.")
                yield TickList(*map(_choice_of, self._held), compact=True)
            if self._has_failed_check:
                yield TickBox("Merge without the check", compact=True)
            with Horizontal(classes="buttons"):
                for number, (way, label) in enumerate(_WAYS.items(), 1):
                    yield Button(f"{label} ({number})", "primary", id=way, compact=True)
                yield Button("Cancel (n)", id="cancel", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if way := next((way for way in _WAYS if way == event.button.id), None):
            self.action_choose(way)
        else:
            self.action_close()

    def action_choose(self, way: MergeWay) -> None:
        ticked = [path for one in self.query(TickList) for path in one.selected]
        options = MergeOptions(
            squash=way == "squash",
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
