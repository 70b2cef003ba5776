"""Ledgers for looking. They take no lock and change nothing on disk."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from panepal.mail.store import journal
from panepal.mail.store.index import MemoryIndex, ReadOnlyIndex
from panepal.mail.store.journal import Event
from panepal.mail.store.layout import Layout
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.replay import Replay

T = TypeVar("T")


class NeedsLock(Exception):
    """The shared index is missing, damaged or out of date, which only a writer can fix."""


class Snapshot(Ledger):
    """The shared index as it was last committed. Any attempt to change it raises `NeedsLock`."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, ReadOnlyIndex(layout.index))

    @contextmanager
    def taken(self) -> Iterator[Ledger]:
        with self._mutex:
            try:
                self.state = self._index.open()
                try:
                    yield self
                finally:
                    self._index.db.rollback()
            except (sqlite3.Error, OSError) as error:
                self._index.close()
                raise NeedsLock from error

    @contextmanager
    def reading_journal(self) -> Iterator[None]:
        before = journal.inode(self.layout.journal)
        if self._index.was_replaced():  # Compaction discards the index first.
            raise NeedsLock
        try:
            yield
        finally:
            if journal.inode(self.layout.journal) != before:
                raise NeedsLock

    def require_lock(self) -> None:
        raise NeedsLock

    def append(self, *events: Event, durable: bool = False) -> None:
        raise NeedsLock

    def save(self) -> None:
        raise NeedsLock

    def _retry_if_damaged(self, action: Callable[[], T]) -> T:
        return action()

    def _open(self) -> None:
        if self.state.offset != journal.size(self.layout.journal):
            raise NeedsLock


class PrivateCopy(Ledger):
    """For when the lock cannot be had. What would be journalled changes only this copy."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, MemoryIndex(copy_of=layout.index))

    def append(self, *events: Event, durable: bool = False) -> None:
        replay = Replay(self._index.db, self.state, self.layout)
        for event in events:
            replay.apply({"at": time.time(), **event})

    def apply(self) -> None:
        """Does nothing, because `append` has already applied the events."""

    def _new_events(self) -> Iterator[tuple[Event, int]]:
        return journal.read(self.layout.journal, self.state.offset, is_locked=False)
