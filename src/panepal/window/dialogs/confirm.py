from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Button, Static

from panepal.window.dialogs.dialog import Dialog


class Confirm(Dialog):
    """Cancel has the focus, so that a stray Enter ends nothing."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("n", "close"),
        Binding("left,right", "app.focus_next"),
    ]

    def __init__(self, question: str, label: str, do: Callable[[], object]) -> None:
        super().__init__()
        self._question = question
        self._label = label
        self._do = do

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield from self.compose_question()
            with Horizontal(classes="buttons"):
                yield Button(f"{self._label} (y)", "error", id="agree", compact=True)
                yield Button("Cancel (n)", id="cancel", compact=True)

    def compose_question(self) -> ComposeResult:
        yield Static(self._question, markup=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "agree":
            self.action_agree()
        else:
            self.action_close()

    def action_agree(self) -> None:
        self.close_and(self._do)
