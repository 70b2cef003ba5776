"""Runs the work that a window starts. It is the host's work: closing the window does not end it."""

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


class BackgroundTasks:
    def __init__(self, show_error: Callable[[str], None], error_boundary: ErrorBoundary) -> None:
        self._show_error = show_error
        self._error_boundary = error_boundary

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """If the work fails, the person is shown why."""
        task = _create_task(work)
        task.add_done_callback(self._report)
        return task

    async def result_of(self, work: Coroutine[Any, Any, T]) -> T:
        """The work goes on even if the caller is cancelled."""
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
