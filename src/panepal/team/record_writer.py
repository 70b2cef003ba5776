"""Writes a team's files to disk when they have changed, off the event loop."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from panepal.errors import PanepalError
from panepal.paths import write_private_file

_GATHER_SECONDS = 1.0

log = logging.getLogger(__name__)


class RecordWriter:
    def __init__(self, encoders: Mapping[Path, Callable[[], bytes]]) -> None:
        self._encoders = encoders
        self._saved = {path: encode() for path, encode in encoders.items()}
        self._one_write = asyncio.Lock()
        self._due: asyncio.Task[None] | None = None

    def save_soon(self) -> None:
        if self._due is None:
            self._due = asyncio.create_task(self._save_later())

    async def save(self) -> None:
        async with self._one_write:
            for path, encode in self._encoders.items():
                if (encoded := encode()) == self._saved[path]:
                    continue
                try:
                    await asyncio.to_thread(write_private_file, path, encoded)
                except PanepalError as error:  # A full disk must not end the agents.
                    log.warning("%s", error)
                else:
                    self._saved[path] = encoded

    async def close(self) -> None:
        if self._due:
            self._due.cancel()
        await self.save()

    async def _save_later(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        self._due = None
        await self.save()
