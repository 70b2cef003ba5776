"""Writes a team's record to disk when it has changed, off the event loop."""

import asyncio
import logging

from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.team.record import TeamRecord, save_record

_GATHER_SECONDS = 1.0

log = logging.getLogger(__name__)


class RecordWriter:
    def __init__(self, address: TeamAddress, record: TeamRecord) -> None:
        self._address = address
        self._record = record
        self._saved = record.encode()
        self._one_write = asyncio.Lock()
        self._due: asyncio.Task[None] | None = None

    def save_soon(self) -> None:
        if self._due is None:
            self._due = asyncio.create_task(self._save_later())

    async def save(self) -> None:
        async with self._one_write:
            if (encoded := self._record.encode()) == self._saved:
                return
            try:
                await asyncio.to_thread(save_record, self._address, encoded)
            except PanepalError as error:  # A full disk must not end the agents.
                log.warning("%s", error)
            else:
                self._saved = encoded

    async def close(self) -> None:
        if self._due:
            self._due.cancel()
        await self.save()

    async def _save_later(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        self._due = None
        await self.save()
