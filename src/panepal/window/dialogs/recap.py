from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from panepal.views.recap import Recap
from panepal.window.dialogs.dialog import Dialog

_LOOKS = {"Trouble": "$error", "Blocked": "$warning"}


class RecapDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close")]

    def __init__(self, recap: Recap) -> None:
        super().__init__()
        self._recap = recap

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box") as box:
            box.border_title = Content(f"Recap of {self._recap.title}")
            box.border_subtitle = "↑ ↓ scroll · esc closes"
            for heading, lines in self._recap.sections:
                look = f"bold {_LOOKS.get(heading, '$primary')}"
                yield Static(Content.styled(heading, look), classes="section")
                yield Static(Content("\n".join(lines)), classes="lines")
            if not self._recap.sections:
                yield Static("Nothing has happened.")
