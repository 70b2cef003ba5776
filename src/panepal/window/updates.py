"""Decides when the window is brought up to date, so that a burst of changes is drawn once."""

import asyncio
from collections.abc import Callable

_GATHER_SECONDS = 0.02
# Drawing a flood of mail as fast as it comes would take the processor from its senders.
_REST_FOR_EACH_MESSAGE = 0.1
_LONGEST_REST = 1.0


class Updates:
    def __init__(self, update: Callable[[], None], newest_message: Callable[[], int]) -> None:
        self._update = update
        self._newest_message = newest_message
        self._timer: asyncio.TimerHandle | None = None
        self._mail_timer: asyncio.TimerHandle | None = None
        self._newest_shown = newest_message()
        self._rest_until = 0.0

    def now(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._update()

    def soon(self) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self.now)

    def for_mail(self) -> None:
        """The more messages one update has brought, the longer the next one waits."""
        if not self._mail_timer:
            loop = asyncio.get_running_loop()
            when = max(self._rest_until, loop.time() + _GATHER_SECONDS)
            self._mail_timer = loop.call_at(when, self._show_mail)

    def close(self) -> None:
        for timer in (self._timer, self._mail_timer):
            if timer:
                timer.cancel()

    def _show_mail(self) -> None:
        newest = self._newest_message()
        rest = min((newest - self._newest_shown - 1) * _REST_FOR_EACH_MESSAGE, _LONGEST_REST)
        self._newest_shown = newest
        self._rest_until = asyncio.get_running_loop().time() + rest
        self._mail_timer = None
        self.now()
