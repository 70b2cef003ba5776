"""A team's theme. The host holds it, since programs ask for colours with no window open."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from watchfiles import awatch

from panepal.config.themes import Theme, load_theme
from panepal.errors import PanepalError
from panepal.paths import make_private_folder
from panepal.terminal.style import is_dark

_WATCH_STEP_MS = 200

log = logging.getLogger(__name__)


class Themes:
    def __init__(self, home: Path, name: str, on_change: Callable[[], None]) -> None:
        self._home = home
        self._on_change = on_change
        self._auto_theme = "dark"
        self.theme = self._load(name)
        self.chosen = name
        self.error: str | None = None
        """What is wrong with the theme's file as it was last saved."""
        self._stop = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    def apply(self, name: str) -> None:
        self.theme = self._load(name)
        self.chosen = name
        self.error = None
        self._on_change()

    def match_background(self, background: int) -> None:
        self._auto_theme = "dark" if is_dark(background) else "light"
        self._reload()

    def open(self) -> None:
        self._watcher = asyncio.create_task(self._watch(make_private_folder(self._home / "themes")))

    async def close(self) -> None:
        self._stop.set()
        if self._watcher:
            await self._watcher

    def _load(self, name: str) -> Theme:
        return load_theme(self._home, name, auto=self._auto_theme)

    async def _watch(self, folder: Path) -> None:
        for polling in (None, True):
            try:
                saves = awatch(
                    folder, stop_event=self._stop, step=_WATCH_STEP_MS, force_polling=polling
                )
                async for _ in saves:
                    self._reload()
                return
            except (OSError, RuntimeError) as error:
                log.warning("Cannot watch %s: %s", folder, error)

    def _reload(self) -> None:
        try:
            self.apply(self.chosen)
        except PanepalError as error:
            self.error = str(error)
            self._on_change()
