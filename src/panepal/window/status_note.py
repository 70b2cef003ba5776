"""A line for the person, which the status bar shows for a few seconds."""

import asyncio
from collections.abc import Callable

_SECONDS_SHOWN = 5


class StatusNote:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.text: str | None = None
        self._on_change = on_change
        self._timer: asyncio.TimerHandle | None = None

    def show(self, text: str) -> None:
        self.close()
        self.text = text
        self._timer = asyncio.get_running_loop().call_later(_SECONDS_SHOWN, self._expire)
        self._on_change()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _expire(self) -> None:
        self.text = None
        self._on_change()
