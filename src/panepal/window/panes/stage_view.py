"""The base of anything but a pane that can fill the stage."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget


class StageView(Widget, can_focus=True):
    """It gets every key but the prefix. The hidden panes keep running, and keep their sizes."""

    HIDES_SIDEBAR: ClassVar[bool] = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    class CloseRequested(Message):
        pass

    def follow_team(self) -> None:
        """The window calls this whenever the team may have changed."""

    def watch_has_focus(self, _has_focus: bool) -> None:
        """No style depends on it, and Textual would work out those of all its parts again."""

    def action_close(self) -> None:
        self.post_message(self.CloseRequested())
