"""What a window schedules on the event loop: its background work, updates and status notes."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from panepal.errors import PanepalError

T = TypeVar("T")
ErrorBoundary = Callable[[], AbstractContextManager[None]]
"""Wraps a call from the event loop into the window, so that a failure ends only the window."""

# The event loop keeps only weak references to its tasks, and these may outlive their window.
_running: set[asyncio.Task[Any]] = set()
_GATHER_SECONDS = 0.02
# Drawing a flood of mail as fast as it comes would take the processor from its senders.
_REST_FOR_EACH_MESSAGE = 0.1
_LONGEST_REST = 1.0
_SECONDS_SHOWN = 5


class BackgroundTasks:
    """The work belongs to the host, so closing the window does not cancel it."""

    def __init__(self, show_error: Callable[[str], None], error_boundary: ErrorBoundary) -> None:
        self._show_error = show_error
        self._error_boundary = error_boundary

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """If the work fails, the user is shown why."""
        task = _create_task(work)
        task.add_done_callback(self._report)
        return task

    async def result_of(self, work: Coroutine[Any, Any, T]) -> T:
        """The work continues even if the caller is cancelled."""
        return await asyncio.shield(_create_task(work))

    def _report(self, task: asyncio.Task[object]) -> None:
        if not task.cancelled() and (error := task.exception()):
            with self._error_boundary():
                if not isinstance(error, PanepalError):
                    raise error
                self._show_error(str(error))


def _create_task(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    # Tasks and timers that the work starts would inherit Textual's context and keep the app alive.
    task = asyncio.create_task(work, context=contextvars.Context())
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


class Updates:
    """Decides when to update the window, so that a burst of changes is drawn once."""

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


class StatusNote:
    """A line that the status bar shows for a few seconds."""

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
