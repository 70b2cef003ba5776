"""A channel's journal and its index, kept in step.

Under the channel's lock, the index is a pure function of the journal and the message files. So if
it turns out to be damaged, it is rebuilt and the caller carries on.
"""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from panepal import locks
from panepal.mail.model.types import Pause
from panepal.mail.store import fifo, journal, workspaces
from panepal.mail.store.index import (
    Index,
    MemoryIndex,
    ReadOnlyIndex,
    State,
    index_error,
    is_damage,
)
from panepal.mail.store.journal import Event
from panepal.mail.store.layout import Layout
from panepal.mail.store.replay import Replay
from panepal.paths import cannot_write, make_private_folder

T = TypeVar("T")
STORAGE_FAULTS = (OSError, sqlite3.Error)
_BYTES_PER_COMMIT = 20_000
# Indexing releases the lock after this long, so that others can write in between.
_INDEXING_SECONDS = 0.2


class StillIndexing(Exception):
    """The index is far behind. What has been indexed is saved, and the next call goes on."""


class Ledger:
    """Writes to the journal and to the index that all processes share."""

    def __init__(self, layout: Layout, index: Index) -> None:
        self.layout = layout
        self.state = State()
        self._index = index
        self._mutex = threading.Lock()
        self._bells_to_ring: set[Path] = set()
        self._stop_indexing_at = math.inf

    @property
    def pause(self) -> Pause | None:
        pause = self.state.pause
        return Pause(pause["reason"], pause["by_guard"]) if pause else None

    @property
    def is_shared(self) -> bool:
        return self._index.path is not None

    @contextmanager
    def locked(self, seconds: float = locks.WAIT_SECONDS) -> Iterator["Ledger"]:
        """Every other method needs this. Take two channels' locks in the order of their names."""
        try:
            for folder in self.layout.folders:
                if not os.access(folder, os.F_OK):
                    workspaces.check_not_removed(self.layout.home)
                    make_private_folder(folder)
            with locks.holding(self.layout.write_lock, seconds, self._mutex):
                try:
                    yield self
                finally:
                    while self._bells_to_ring:
                        fifo.notify_all(self._bells_to_ring.pop())
        except OSError as error:
            raise cannot_write(self.layout.home, error) from error
        except sqlite3.Error as error:
            raise index_error(self.layout.index, error) from error

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Catch up with the journal. Until the block ends, indexing may raise `StillIndexing`."""
        self._stop_indexing_at = time.monotonic() + _INDEXING_SECONDS
        try:
            self._retry_if_damaged(self._open)
            yield
        finally:
            self._stop_indexing_at = math.inf

    def require_lock(self) -> None:
        """Call this before slow work whose result only a writer can keep."""

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        return self._retry_if_damaged(lambda: self._index.db.execute(query, values).fetchall())

    def record(self, *events: Event, durable: bool = False) -> None:
        """`durable` is for events whose loss in a power cut would do more than repeat mail."""
        if events:
            self.append(*events, durable=durable)
            self.apply()

    def append(self, *events: Event, durable: bool = False) -> None:
        journal.append(self.layout.journal, events, durable=durable)
        self._bells_to_ring.add(self.layout.bells)

    def notify_watchers_of(self, channel: str) -> None:
        """They are notified when the lock is released, so that they see everything recorded."""
        self._bells_to_ring.add(self.layout.bells.with_name(channel))

    def apply(self) -> None:
        self._retry_if_damaged(self._replay)

    def save(self) -> None:
        self._retry_if_damaged(lambda: self._index.save(self.state))

    def discard_indexes(self) -> None:
        """Delete the index. Files that an upgrade left behind go too, as they hold mail's words."""
        self._index.discard()
        for path in self.layout.index.parent.glob(f"{self.layout.channel}.v*.sqlite*"):
            path.unlink(missing_ok=True)
        journal.sync_folder(self.layout.index.parent)

    @contextmanager
    def reading_journal(self) -> Iterator[None]:
        """What is read of the journal in this block belongs to the index as it is seen."""
        yield

    def close_if_idle(self) -> None:
        """Close the index's file descriptors. It reopens when needed."""
        if self._mutex.acquire(blocking=False):
            try:
                self._index.close()
            finally:
                self._mutex.release()

    def _retry_if_damaged(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except sqlite3.Error as error:
            if not is_damage(error):
                self._index.close()
                raise
        self._index.discard()
        self._open()
        return action()

    def _open(self) -> None:
        self.state = self._index.open()
        if self.state.offset > journal.size(self.layout.journal):
            raise sqlite3.DatabaseError("the index is ahead of the journal")
        self._replay()

    def _new_events(self) -> Iterator[tuple[Event, int]]:
        return journal.read(self.layout.journal, self.state.offset, is_locked=True)

    def _replay(self) -> None:
        saved = self.state.offset
        if saved == journal.size(self.layout.journal):
            return
        replay = Replay(self._index.db, self.state, self.layout)
        try:
            for event, offset in self._new_events():
                if self.state.offset - saved > _BYTES_PER_COMMIT:
                    self._index.save(self.state)
                    saved = self.state.offset
                    if self.is_shared and time.monotonic() > self._stop_indexing_at:
                        raise StillIndexing
                replay.apply(event)
                self.state.offset = offset
            self._index.save(self.state)
        except StillIndexing:
            raise
        except BaseException:
            self._index.close()  # This drops the half-applied event.
            raise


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
    """Used when the lock is not available. New events change only this in-memory copy."""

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
