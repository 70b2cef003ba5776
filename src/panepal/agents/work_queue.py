"""Runs jobs one after the other, for callers that cannot wait for them."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from panepal.errors import PanepalError

log = logging.getLogger(__name__)


class WorkQueue:
    def __init__(self) -> None:
        self._jobs: deque[Callable[[], Awaitable[object]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def add(self, job: Callable[[], Awaitable[object]]) -> None:
        self._jobs.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    async def finish(self) -> None:
        if self._worker:
            await asyncio.shield(self._worker)

    async def _work(self) -> None:
        while self._jobs:
            try:
                await self._jobs.popleft()()
            except PanepalError as error:
                log.warning("%s", error)
            except Exception:  # One job's fault must not strand the jobs behind it.
                log.exception("A job failed")
