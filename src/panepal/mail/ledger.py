"""One channel's lock, journal and index, kept in step.

Under the lock, the index is a pure function of the journal and the message files. So wherever it
turns out to be damaged, it is made again on the spot and the caller carries on.
"""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from panepal.errors import PanepalError
from panepal.mail import bells, journal, locks
from panepal.mail.index import Index, State, is_damage
from panepal.mail.journal import Event
from panepal.mail.layout import Layout
from panepal.mail.replay import Replay
from panepal.mail.values import Pause
from panepal.paths import cannot_write, make_private_folder

T = TypeVar("T")
_BYTES_PER_COMMIT = 100_000


class Ledger:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.state = State()
        self.progress: Callable[[int, int], None] | None = None
        self._index = Index(layout.index)
        self._mutex = threading.Lock()
        self._has_news = False

    @property
    def pause(self) -> Pause | None:
        pause = self.state.pause
        return Pause(pause["reason"], pause["by_guard"]) if pause else None

    @contextmanager
    def locked(self, progress: Callable[[int, int], None] | None = None) -> Iterator["Ledger"]:
        """Every other method needs this. Take two channels' locks in the order of their names."""
        with self._mutex:
            self.progress, self._has_news = progress, False
            try:
                for folder in self.layout.folders:
                    if not os.access(folder, os.F_OK):
                        make_private_folder(folder)
                with locks.holding(self.layout.write_lock):
                    self._mending(self._open)
                    yield self
            except OSError as error:
                raise cannot_write(self.layout.home, error) from error
            except sqlite3.Error as error:
                raise PanepalError(
                    f"Cannot use {self.layout.index}: {error}. "
                    "Free some space or fix its permissions; no mail is lost."
                ) from error
            finally:
                if self._has_news:
                    bells.ring(self.layout.bells)

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        return self._mending(lambda: self._index.db.execute(query, values).fetchall())

    def record(self, *events: Event, durable: bool = False) -> None:
        """`durable` is for events whose loss in a power cut would do more than repeat mail."""
        if events:
            self.append(*events, durable=durable)
            self.apply()

    def append(self, *events: Event, durable: bool = False) -> None:
        journal.append(self.layout.journal, events, durable=durable)
        self._has_news = True

    def apply(self) -> None:
        self._mending(self._replay)

    def save(self) -> None:
        self._mending(lambda: self._index.save(self.state))

    def rebuild(self) -> None:
        self._index.discard()
        self._open()

    def rest(self) -> None:
        """Give back the index's file descriptors, unless it is in use. It reopens by itself."""
        if self._mutex.acquire(blocking=False):
            try:
                self._index.close()
            finally:
                self._mutex.release()

    def _mending(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except sqlite3.Error as error:
            if not is_damage(error):
                self._index.close()
                raise
        self.rebuild()
        return action()

    def _open(self) -> None:
        self.state = self._index.open()
        if self.state.offset > journal.size(self.layout.journal):
            raise sqlite3.DatabaseError("the index is ahead of the journal")
        self._replay()

    def _replay(self) -> None:
        start = saved = self.state.offset
        end = journal.size(self.layout.journal)
        if start == end:
            return
        replay = Replay(self._index.db, self.state, self.layout)
        try:
            for event, offset in journal.read(self.layout.journal, start):
                replay.apply(event)
                self.state.offset = offset
                if offset - saved > _BYTES_PER_COMMIT:
                    self._index.save(self.state)
                    saved = offset
                    if self.progress:
                        self.progress(offset - start, end - start)
            self._index.save(self.state)
        except BaseException:
            self._index.close()  # Drops the half-applied event.
            raise
        if self.progress and saved != start:
            self.progress(end - start, end - start)
