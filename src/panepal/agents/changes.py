"""Lets an operation wait for a team to change, or to stop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from panepal.errors import NotFound

# A wait is asked for again after this long, so that none outlives its command for long.
LONGEST_WAIT = 20.0


class Changes:
    def __init__(self) -> None:
        self.revision = 0
        self.stopping = asyncio.Event()
        self._next = asyncio.Event()

    def count(self) -> None:
        self.revision += 1
        self._next.set()
        self._next.clear()

    async def next(self) -> None:
        await self._next.wait()

    async def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, min(seconds, LONGEST_WAIT))):
                while not (self.stopping.is_set() or condition()):
                    await self.next()
        if self.stopping.is_set():
            raise NotFound("The team has stopped. Run 'panepal resume'.")
        return condition()
