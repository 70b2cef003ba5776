"""Splits long work on the loop. A thread would slow each key, and could not be cancelled."""

import asyncio
from time import monotonic

_SLICE_SECONDS = 0.001


class Pace:
    def __init__(self) -> None:
        self._rest_at = monotonic() + _SLICE_SECONDS

    async def give_way(self) -> None:
        if monotonic() >= self._rest_at:
            await asyncio.sleep(0)
            self._rest_at = monotonic() + _SLICE_SECONDS
