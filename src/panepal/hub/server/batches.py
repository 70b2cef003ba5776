"""Does the mailbox work of a channel's callers together, when several have some at once.

A message to everyone wakes every waiting call. Each in a thread of its own would take the lock,
catch up, write to the journal and wake the watchers. A batch does each of those once.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio import to_thread

from panepal.api.mail.local import LocalConnection
from panepal.errors import PanepalError

T = TypeVar("T")
# A batch holds the channel's lock, so after this long the rest is left for the next one.
_LONGEST_SECONDS = 0.2


@dataclass
class _Job:
    work: Callable[[], Any]
    done: asyncio.Event
    result: Any = None
    error: Exception | None = None


class Batches:
    def __init__(self) -> None:
        self._queues: dict[tuple[Path, str], deque[_Job]] = {}
        self._workers: set[asyncio.Task[None]] = set()

    async def run(self, mail: LocalConnection, work: Callable[[], T]) -> T:
        """Returns once what `work` has recorded is stored. It may use only `mail`'s channel."""
        key = mail.store.home, mail.channel
        if key not in self._queues:
            self._queues[key] = deque()
            worker = asyncio.create_task(self._work_off(mail))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        job = _Job(partial(copy_context().run, work), asyncio.Event())
        self._queues[key].append(job)
        # A call that is cut short must still learn what was reserved for it, to put that back.
        with anyio.CancelScope(shield=True):
            await job.done.wait()
        if job.error:
            raise job.error
        result: T = job.result
        return result

    async def _work_off(self, mail: LocalConnection) -> None:
        key = mail.store.home, mail.channel
        queue = self._queues[key]
        try:
            while queue:
                for job in await to_thread.run_sync(_run_batch, mail, queue):
                    job.done.set()
        finally:
            del self._queues[key]


def _run_batch(mail: LocalConnection, queue: deque[_Job]) -> list[_Job]:
    """Returns the jobs that it has taken from the queue. If it cannot store them, all fail."""
    jobs: list[_Job] = []
    waiting = len(queue)
    try:
        with mail.batch():
            deadline = time.monotonic() + _LONGEST_SECONDS
            while queue and time.monotonic() < deadline:
                jobs.append(job := queue.popleft())
                try:
                    job.result = job.work()
                except PanepalError as error:
                    job.error = error
    except Exception as error:
        # Those that have waited for a lock in vain do not each wait for it again.
        jobs = jobs or [queue.popleft() for _ in range(waiting)]
        for job in jobs:
            job.error = error
    return jobs
