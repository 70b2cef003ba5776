"""Opens a home's channels for reading or writing, limited to those that one caller may reach."""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from panepal import locks
from panepal.errors import NotFound, StorageError, did_you_mean
from panepal.mail.model.addresses import Address, parse_address
from panepal.mail.store import folder_scan, journal, workspaces
from panepal.mail.store.index import Index, MemoryIndex, index_error
from panepal.mail.store.journal import Event
from panepal.mail.store.layout import Layout, channel_names
from panepal.mail.store.ledger import Ledger, NeedsLock, PrivateCopy, Snapshot, StillIndexing
from panepal.mail.store.message_file import read_small_file
from panepal.mail.store.upkeep import record_what_is_due
from panepal.paths import cannot_read

_NEWEST = 200
_MOST_MATCHES = 200


class PartialLedger(Ledger):
    """A small index for one send, used while the real index is being built.

    It knows the newest messages and those whose files contain one of the `texts`. It writes to the
    real journal, under the lock that `owner` holds.
    """

    def __init__(self, owner: Ledger, texts: Collection[str]) -> None:
        super().__init__(owner.layout, MemoryIndex())
        self._owner = owner
        stored = folder_scan.ids_in(os.listdir(self.layout.messages))
        self._wanted = {*stored[-_NEWEST:], *self._holding(stored, texts)}
        self._unwanted = set(stored) - self._wanted
        self._journalled: set[str] = set()
        self._open()
        # Other programs' files must come before the new message in the journal.
        self.record(
            *folder_scan.events("mail", [id for id in stored if id not in self._journalled])
        )

    def append(self, *events: Event, durable: bool = False) -> None:
        self._owner.append(*events, durable=durable)

    def _new_events(self) -> Iterator[tuple[Event, int]]:
        skipped_to = None
        for event, offset in super()._new_events():
            if ids := event.get("ids"):
                self._journalled.update(ids)
                event["ids"] = [id for id in ids if id not in self._unwanted]
                if not event["ids"]:
                    skipped_to = offset
                    continue
            skipped_to = None
            yield event, offset
        if skipped_to:
            yield {}, skipped_to

    def _holding(self, ids: list[str], texts: Collection[str]) -> list[str]:
        if not texts:
            return []
        found: dict[bytes, list[str]] = {text.encode(errors="replace"): [] for text in texts}
        for id in ids:
            with suppress(FileNotFoundError, PermissionError, ValueError):
                content = read_small_file(self.layout.message(id))
                for text, holders in found.items():
                    if text in content:
                        holders.append(id)
        return [id for each in found.values() for id in (*each[:1], *each[-_MOST_MATCHES:])]


T = TypeVar("T")
Progress = Callable[[int, int], None]
_MOST_OPEN = 16
# A reader waits this long for a stalled writer, then uses a private copy of the index.
_READER_WAIT_SECONDS = 1.0


class _Ledgers(NamedTuple):
    # The reader is closed first, since only a writer that closes last empties SQLite's log.
    reader: Snapshot
    writer: Ledger

    def close_if_idle(self) -> None:
        for ledger in self:
            ledger.close_if_idle()


# One pair for each channel in each process, in the order of last use.
_ledgers: dict[tuple[Path, str], _Ledgers] = {}
_ledgers_mutex = threading.Lock()


@atexit.register
def _close_indexes() -> None:
    """SQLite empties its log when the last user closes it. Left open, the log only grows."""
    for ledgers in list(_ledgers.values()):
        ledgers.close_if_idle()


class Store:
    def __init__(self, home: Path, reach: frozenset[str] | None = None) -> None:
        self.home = home
        self.reach = reach

    def channel_names(self) -> list[str]:
        return [name for name in channel_names(self.home) if self.reaches(name)]

    def reaches(self, channel: str) -> bool:
        return self.reach is None or channel in self.reach

    def has(self, channel: str) -> bool:
        return self.reaches(channel) and (self.home / "channels" / channel).is_dir()

    def parse_address(self, text: str, here: str) -> Address:
        """An address that names this store's own workspace is a plain one."""
        address = parse_address(text, here)
        workspace, colon, channel = address.channel.partition(":")
        is_own = colon and workspace == workspaces.of_home(self.home).name
        return Address(channel, address.name) if is_own else address

    def no_such_channel(self, channel: str, fix: str) -> NotFound:
        hint = did_you_mean(channel, self.channel_names())
        return NotFound(f"There is no channel {channel!r}.{hint} {fix}")

    def read(
        self,
        channel: str,
        look: Callable[[Ledger], T],
        *,
        member: str | None = None,
        hints: Collection[str] = (),
        progress: Progress | None = None,
    ) -> T:
        """Call `look`, perhaps more than once, on an up-to-date ledger. `member` joins first.

        The lock is taken only to bring the index up to date. Where that cannot be done, as on a
        read-only home, `look` gets a private copy.
        """
        reader, writer = self._ledgers(channel)
        seen = None
        give_up_at = 0.0
        was_indexing = False
        while True:
            with suppress(NeedsLock), reader.taken():
                _catch_up(reader, hints, member)
                return look(reader)
            if reader.state.offset != seen:
                seen = reader.state.offset
                give_up_at = time.monotonic() + _READER_WAIT_SECONDS
            try:
                with writer.locked(seconds=0):
                    _catch_up(writer, hints, member)
                if progress and was_indexing:
                    progress(writer.state.offset, writer.state.offset)
                with suppress(NeedsLock), reader.taken():
                    return look(reader)
                with self.writing(channel, _READER_WAIT_SECONDS) as ledger:
                    return look(ledger)
            except StillIndexing:
                was_indexing = True
                if progress:
                    progress(writer.state.offset, journal.size(writer.layout.journal))
                time.sleep(locks.TURN_SECONDS)
            except StorageError as error:
                if not isinstance(error, locks.LockBusy) or time.monotonic() > give_up_at:
                    return _read_privately(writer.layout, look, member)
                time.sleep(locks.RETRY_SECONDS)

    @contextmanager
    def writing(
        self, channel: str, seconds: float = locks.WAIT_SECONDS, *, member: str | None = None
    ) -> Iterator[Ledger]:
        """The channel's ledger, locked and up to date. `member` joins first."""
        writer = self._ledgers(channel).writer
        while True:
            with writer.locked(seconds):
                if _has_caught_up(writer):
                    _join(writer, member)
                    yield writer
                    return
            time.sleep(locks.TURN_SECONDS)

    @contextmanager
    def sending(self, *channels: str, texts: Collection[str]) -> Iterator[list[Ledger]]:
        """As `writing`, but with a `PartialLedger` for a channel that is still being indexed."""
        with ExitStack() as stack:
            held = {}
            for name in sorted(set(channels)):
                held[name] = stack.enter_context(self._ledgers(name).writer.locked())
                if not _has_caught_up(held[name]):
                    held[name] = PartialLedger(held[name], texts)
                    folder_scan.read_marks(held[name], lambda: None)
                    record_what_is_due(held[name])
            yield [held[name] for name in channels]

    def _ledgers(self, channel: str) -> _Ledgers:
        with _ledgers_mutex:
            key = self.home, channel
            if (ledgers := _ledgers.pop(key, None)) is None:
                layout = Layout(*key)
                ledgers = _Ledgers(Snapshot(layout), Ledger(layout, Index(layout.index)))
            _ledgers[key] = ledgers
            if len(_ledgers) > _MOST_OPEN:
                list(_ledgers.values())[-_MOST_OPEN - 1].close_if_idle()
        return ledgers


def _catch_up(ledger: Ledger, hints: Collection[str] = (), member: str | None = None) -> None:
    with ledger.opened():
        folder_scan.discover(ledger, hints)
    record_what_is_due(ledger)
    _join(ledger, member)


def _join(ledger: Ledger, member: str | None) -> None:
    if member and ledger.state.joins_by_reading(member):
        ledger.record({"op": "join", "name": member}, durable=True)


def _has_caught_up(ledger: Ledger) -> bool:
    try:
        _catch_up(ledger)
    except StillIndexing:
        return False
    return True


def _read_privately(layout: Layout, look: Callable[[Ledger], T], member: str | None) -> T:
    try:
        copy = PrivateCopy(layout)
        try:
            _catch_up(copy, member=member)
            return look(copy)
        finally:
            copy.close_if_idle()
    except OSError as error:
        raise cannot_read(layout.home, error) from error
    except sqlite3.Error as error:
        raise index_error(layout.index, error) from error
