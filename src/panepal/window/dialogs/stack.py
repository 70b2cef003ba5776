"""Opens dialogs over the window, and knows whether one is open or about to be."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App

from panepal.window.dialogs.consent import ConsentDialog
from panepal.window.dialogs.dialog import Dialog
from panepal.window.tasks import BackgroundTasks

T = TypeVar("T")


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
