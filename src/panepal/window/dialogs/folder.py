import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Button, Input, Static

from panepal.text import one_line
from panepal.window.dialogs.dialog import Dialog

_MOST_NAMED = 12


class FolderDialog(Dialog):
    """Asks for a folder, and completes its name as a shell does."""

    # With priority, a Tab would overtake the letters typed just before it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete")]

    def __init__(self, project: Path, choose: Callable[[Path], None]) -> None:
        super().__init__()
        self._beside = project.parent
        self._choose = choose
        self._field = Input(placeholder="A path, or the name of a folder below", compact=True)
        self._field.cursor_blink = False
        self._matches = Static(markup=False, classes="note")
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = "Start a team in another folder"
            box.border_subtitle = "tab completes · enter goes there"
            yield from (self._field, self._matches, self._problem)
            with Horizontal(classes="buttons"):
                yield Button("Go there", "primary", id="go", compact=True)
                yield Button("Cancel", compact=True)

    async def on_mount(self) -> None:
        await self.on_input_changed()

    async def on_input_changed(self) -> None:
        names = await asyncio.to_thread(self._completions)
        shown = "  ".join(names[:_MOST_NAMED]) + "  …" * bool(names[_MOST_NAMED:])
        self._matches.update(one_line(shown) or "No folder begins like that.")
        self._problem.display = False

    def on_input_submitted(self) -> None:
        folder = Path(os.path.normpath(self._beside / os.path.expanduser(self._field.value)))
        if self._field.value and os.path.isdir(folder):
            self.close_and(partial(self._choose, folder))
        else:
            what = f"{folder} is not a folder." if self._field.value else "No folder is named."
            self._problem.update(one_line(f"{what} Type a project's path."))
            self._problem.display = True

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.on_input_submitted() if event.button.id == "go" else self.action_close()

    async def action_complete(self) -> None:
        if names := await asyncio.to_thread(self._completions):
            head, slash, _ = self._field.value.rpartition("/")
            shared = os.path.commonprefix(names)  # noqa: RUF071
            self._field.value = head + slash + shared
            self._field.cursor_position = len(self._field.value)

    def _completions(self) -> list[str]:
        head, start = os.path.split(self._field.value)
        with suppress(OSError, ValueError):
            with os.scandir(self._beside / os.path.expanduser(head)) as entries:
                names = [one.name for one in entries if one.name.startswith(start) and one.is_dir()]
            return sorted(f"{name}/" for name in names if start or name[0] != ".")
        return []
