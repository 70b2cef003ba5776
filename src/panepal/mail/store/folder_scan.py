"""Finds what other programs, which take no lock, have done to a channel's folder.

The folder's time of change says when to list it. Our own writes move that time too, and could
mask another's in the same instant, so each sets `may_miss_files` until a later listing.
"""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from panepal.errors import PanepalError
from panepal.mail.store import index, indexer
from panepal.mail.store.journal import Event
from panepal.mail.store.ledger import Ledger, StillIndexing
from panepal.mail.store.message_file import ID, read_small_file
from panepal.names import ALL, ANY, PANEPAL, is_name

_IDS_PER_EVENT = 1000
_DAMAGED_TO_WATCH = 32
# A listing runs at most this often, and takes at most 2% of the time.
_LEAST_GAP_SECONDS = 0.05
_GAP_PER_SECOND_SPENT = 50
_LONGEST_INLINE_SECONDS = 0.01


def discover(ledger: Ledger, hints: Collection[str] = ()) -> None:
    """`hints` are the names of files that a watcher has seen change."""
    state = ledger.state
    gap = max(_LEAST_GAP_SECONDS, state.scan_seconds * _GAP_PER_SECOND_SPENT)
    is_due = state.may_miss_files and abs(time.time() - state.scanned_at) > gap
    is_quick = state.scan_seconds <= _LONGEST_INLINE_SECONDS or not ledger.is_shared
    if stamp(ledger.layout.messages) != state.folder_stamp or (is_due and is_quick):
        ledger.require_lock()
        _scan(ledger)
    elif is_due:
        state.scanned_at = time.time()
        ledger.save()
        threading.Thread(target=_scan_aside, args=(ledger, state.seq), daemon=False).start()
    _reconcile(ledger, hints)
    _reread_damaged(ledger, _DAMAGED_TO_WATCH)
    read_marks(ledger, lambda: _scan(ledger))


def stamp(folder: Path) -> int:
    try:
        # Unlike the modification time, this cannot be set back by a copy that preserves times.
        return folder.stat().st_ctime_ns
    except FileNotFoundError:
        return 0


def _is_settled(stamp: int) -> bool:
    """Whether the next change is sure to get another stamp, even from a coarse clock."""
    tick = 2 * 10**9 if stamp % 10**9 == 0 else 2 * 10**7
    return abs(time.time_ns() - stamp) > tick


def _scan(ledger: Ledger) -> None:
    before = stamp(ledger.layout.messages)
    is_settled = _is_settled(before)
    started = time.thread_time()
    known = {name for (name,) in ledger.rows(index.OWN_FILES)}
    found = set(os.listdir(ledger.layout.messages)) if before else set()
    gone = ids_in(known - found)
    new = ids_in(found - known)
    seconds = time.thread_time() - started
    ledger.record(*events("gone", gone), *events("mail", new))
    _reread_damaged(ledger, -1)
    state = ledger.state
    state.folder_stamp = before
    state.may_miss_files = not is_settled
    state.scanned_at = time.time()
    state.scan_seconds = seconds
    ledger.save()


def _scan_aside(ledger: Ledger, seq: int) -> None:
    """List a large folder without the lock, so that nobody waits for it."""
    # If this fails, the next caller lists the folder again, meets the fault and reports it.
    with suppress(OSError, sqlite3.Error, PanepalError, StillIndexing):
        is_settled = _is_settled(stamp(ledger.layout.messages))
        started = time.thread_time()
        odd = index.own_files(ledger.layout.index) ^ set(os.listdir(ledger.layout.messages))
        seconds = time.thread_time() - started
        with ledger.locked(), ledger.opened():
            ledger.state.may_miss_files = ledger.state.seq != seq or not is_settled
            ledger.state.scan_seconds = seconds
            _reconcile(ledger, odd)
            ledger.save()


def _reconcile(ledger: Ledger, names: Iterable[str]) -> None:
    gone = []
    new = []
    for id in ids_in(names):
        is_known = bool(ledger.rows("SELECT 1 FROM messages WHERE id = ?", (id,)))
        exists = os.path.lexists(ledger.layout.message(id))
        if exists and not is_known:
            new.append(id)
        elif is_known and not exists:
            gone.append(id)
    ledger.record(*events("gone", gone), *events("mail", new))


def _reread_damaged(ledger: Ledger, limit: int) -> None:
    """A file that was caught half-written arrives again once it is whole."""
    layout = ledger.layout
    damaged = ledger.rows(
        "SELECT id, damage FROM messages WHERE damage IS NOT NULL AND elsewhere IS NULL"
        " ORDER BY seq DESC LIMIT ?",
        (limit,),
    )
    changed = [id for id, damage in damaged if indexer.fingerprint(layout.message(id)) != damage]
    reread = (indexer.load(layout, id, None) for id in reversed(changed))
    whole = [message.id for message in reread if message and not message.parse_error]
    ledger.record(*events("mail", whole))


def read_marks(ledger: Ledger, find_new_files: Callable[[], None]) -> None:
    before = stamp(ledger.layout.marks)
    if before == ledger.state.marks_stamp:
        return
    is_settled = _is_settled(before)
    known = dict(ledger.rows("SELECT name, mark FROM names WHERE mark IS NOT NULL"))
    marks = {
        path.stem: _mark_in(path)
        for path in sorted(ledger.layout.marks.glob("*.json"))
        if is_name(path.stem) and path.stem not in (ALL, ANY, PANEPAL)
    }
    changes = [
        {"op": "mark", "name": name, "mark": mark}
        for name, mark in marks.items()
        if mark != known.get(name)
    ]
    if changes:
        find_new_files()  # A mark may name a file that came after the last look.
        ledger.record(*changes, durable=True)
    ledger.state.marks_stamp = before if is_settled else -1
    ledger.save()


def _mark_in(path: Path) -> str:
    """A mark that cannot be read covers nothing, as in letterbox."""
    try:
        mark = json.loads(read_small_file(str(path)))["high_water_mark"]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return ""
    return mark if isinstance(mark, str) and ID.fullmatch(mark) else ""


def ids_in(names: Iterable[str]) -> list[str]:
    return sorted(name[:-5] for name in names if name.endswith(".json") and ID.fullmatch(name[:-5]))


def events(op: str, ids: list[str]) -> list[Event]:
    starts = range(0, len(ids), _IDS_PER_EVENT)
    return [{"op": op, "ids": ids[start : start + _IDS_PER_EVENT]} for start in starts]
