"""The base of all dialogs, their shared fields, the yes-or-no dialogs, and the stack of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from rich.segment import Segment
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Button, Checkbox, Input, SelectionList, Static, TextArea

from panepal.text import one_line
from panepal.window.background import BackgroundTasks

NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j", "ctrl+enter")
_TICKS = {True: "✓", False: " "}
T = TypeVar("T")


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


def close_button(label: str = "Cancel") -> Button:
    return Button(label, id="cancel", action="screen.close", compact=True)


class LineField(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True)
        self.cursor_blink = False


class TextBox(TextArea):
    """A field for several lines, which Enter submits, as in the composer."""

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


class Interruption(Dialog):
    """It takes the keys that were meant for something that is no longer there."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(f"{self._text} Press Esc to go on.", markup=False)


class Confirm(Dialog):
    """Cancel has the focus, so a stray Enter does no harm."""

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
                yield Button(f"{self._label} (y)", "error", action="screen.agree", compact=True)
                yield close_button("Cancel (n)")

    def compose_question(self) -> ComposeResult:
        yield Static(self._question, markup=False)

    def action_agree(self) -> None:
        self.close_and(self._do)


class Prompt(Dialog):
    """Asks for one line of text."""

    def __init__(self, title: str, value: str, longest: int, do: Callable[[str], object]) -> None:
        super().__init__()
        self._heading = title
        self._do = do
        self._field = LineField("")
        self._field.value = value
        self._field.max_length = longest
        self._field.select_on_focus = True

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = Content(self._heading)
            yield self._field
            with Horizontal(classes="buttons"):
                yield Button("Save", "primary", action="screen.save", compact=True)
                yield close_button()

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        self.close_and(partial(self._do, self._field.value))


class ConsentDialog(Confirm):
    """Asks whether the commands in a project's file may run. Closing it means no."""

    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, file: Path, commands: Sequence[str]) -> None:
        lines = [f"{file} wants to run:", "", *commands]
        super().__init__("\n".join(map(one_line, lines)), "Allow", lambda: None)
        self.is_allowed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    def compose_question(self) -> ComposeResult:
        yield VerticalScroll(*super().compose_question())

    def action_agree(self) -> None:
        self.action_close()
        self._answer(True)

    def on_unmount(self) -> None:
        self._answer(False)

    def _answer(self, is_allowed: bool) -> None:
        if not self.is_allowed.done():
            self.is_allowed.set_result(is_allowed)


class DialogStack:
    def __init__(self, app: App[Any], tasks: BackgroundTasks) -> None:
        self._app = app
        self._tasks = tasks
        self._loading: asyncio.Task[object] | None = None

    @property
    def is_open(self) -> bool:
        return len(self._app.screen_stack) != 1

    def open(self, dialog: Dialog, on_close: Callable[[None], None] | None = None) -> None:
        self._app.push_screen(dialog, on_close)

    async def ask_consent(self, file: Path, commands: Sequence[str]) -> bool:
        dialog = ConsentDialog(file, commands)
        return self._app.call_later(self.open, dialog) and await dialog.is_allowed

    def load_and_open(self, load: Callable[[], T], dialog_for: Callable[[T], Dialog]) -> None:
        """`load` runs off the event loop, so it may read the store."""
        self.await_and_open(asyncio.to_thread(load), dialog_for)

    def await_and_open(
        self, loading: Awaitable[T], dialog_for: Callable[[T], Dialog | None]
    ) -> None:
        def show(loaded: T) -> None:
            if dialog := dialog_for(loaded):
                self.open(dialog)

        async def work() -> None:
            self._app.call_later(show, await loading)

        self._loading = self._tasks.start(work())

    async def wait_while_loading(self, seconds: float) -> bool:
        """Returns whether a dialog was loading."""
        loading = self._loading
        self._loading = None
        if loading:
            await asyncio.wait([loading], timeout=seconds)
        return loading is not None
