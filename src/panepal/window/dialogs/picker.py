from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList

from panepal.window.dialogs.dialog import Dialog

LABEL_WIDTH = 44
# Laying out a list of thousands, such as the files of a large change, would stall every pane.
_MOST_SHOWN = 300


class Choice(NamedTuple):
    label: str
    do: Callable[[], object]
    note: str = ""
    keywords: str = ""

    def matches(self, typed: str) -> bool:
        return all(word in f"{self.label} {self.keywords}".lower() for word in typed.split())

    def rank(self, typed: str) -> tuple[bool, bool]:
        """The very label comes first, and then those that begin with the text."""
        label = self.label.lower()
        return label != typed, not label.startswith(typed)


class Picker(Dialog):
    """A list that narrows as the person types."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__()
        self._heading = title
        self._choices = choices
        self._shown = choices
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = self._heading
            search = Input(placeholder="Type to narrow the list", compact=True)
            search.cursor_blink = False
            yield search
            yield self._list

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def on_input_submitted(self) -> None:
        if self._list.highlighted is not None:
            self.close_and(self._shown[self._list.highlighted].do)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close_and(self._shown[event.option_index].do)

    def action_move(self, step: int) -> None:
        if self._shown:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._shown)

    def _narrow(self, typed: str) -> None:
        typed = typed.lower()
        found = [one for one in self._choices if one.matches(typed)]
        self._shown = sorted(found, key=lambda one: one.rank(typed))[:_MOST_SHOWN]
        self._list.set_options(
            Content.assemble(one.label.ljust(LABEL_WIDTH), (one.note, "italic"))
            for one in self._shown
        )
        self._list.highlighted = 0 if self._shown else None
