from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Button, Static

from panepal.window.dialogs.dialog import Dialog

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

    def __init__(self, question: Content, merge: Callable[[MergeWay], object]) -> None:
        super().__init__()
        self._question, self._merge = question, merge

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(self._question)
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
        self.close_and(partial(self._merge, way))
