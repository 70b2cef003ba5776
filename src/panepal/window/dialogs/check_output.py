from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from panepal.tasks.model import Verdict
from panepal.text import one_line, visible
from panepal.window.dialogs.dialog import Dialog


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
                yield Button("Copy (y)", id="copy", compact=True)
                yield Button("Close", compact=True)

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "copy":
            self.action_copy()
        else:
            self.action_close()

    def action_copy(self) -> None:
        self.close_and(partial(self._copy, visible(self._check.output)))
