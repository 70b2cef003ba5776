"""Textual draws an X in every box, and tells a ticked one by its colour alone. These do not."""

from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.widgets import Checkbox, SelectionList

_TICKS = {True: "✓", False: " "}


class TickBox(Checkbox):
    def render(self) -> Content:
        self.BUTTON_INNER = _TICKS[self.value]
        return super().render()


class TickList(SelectionList[str]):
    def render_line(self, y: int) -> Strip:
        line = super().render_line(y)
        index = self.scroll_offset.y + y
        if index >= self.option_count:
            return line
        left, box, *rest = line
        is_ticked = self.get_option_at_index(index).value in self.selected
        return Strip([left, Segment(_TICKS[is_ticked], box.style), *rest])
