from textual import events
from textual.message import Message
from textual.widgets import TextArea

NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j", "ctrl+enter")


class TextBox(TextArea):
    """A field for several lines, where Enter ends the text as it does in the composer."""

    class Submitted(Message):
        pass

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(text, highlight_cursor_line=False, placeholder=placeholder)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Submitted())
        elif event.key in NEW_LINE_KEYS:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        else:
            return
        event.stop()
        event.prevent_default()
