from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen


class Dialog(ModalScreen[None]):
    """Esc, Ctrl+C or a click outside closes it."""

    AUTO_FOCUS = "*"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close")]

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def close_and(self, do: Callable[[], object]) -> None:
        if self.is_active:
            self.dismiss()
            self.app.call_later(do)
