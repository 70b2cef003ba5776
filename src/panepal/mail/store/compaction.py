"""Rewrites a channel's journal without the lines that no longer have any effect.

Replaying the new journal gives the same result as replaying the old one. Messages keep their seqs
and events keep their cursors, since running readers hold both.
"""

import os
import time
from collections.abc import Iterator
from copy import copy
from itertools import groupby
from typing import BinaryIO

from panepal import locks
from panepal.mail.store import journal
from panepal.mail.store.channels import Store
from panepal.mail.store.index import State
from panepal.mail.store.journal import Event, is_well_formed
from panepal.mail.store.layout import Layout
from panepal.paths import cannot_write, sync_to_disk

_LONGEST_RESERVATION_SECONDS = 7 * 86400


def compact(store: Store, channel: str, forget_before: float) -> bool:
    """Returns whether the journal was replaced, and so every index discarded. Hold no lock.

    A team's events, and pauses that have ended, are dropped if they are from before that time.
    """
    with store.writing(channel) as ledger:
        layout = ledger.layout
        messages = ledger.rows("SELECT id, elsewhere FROM messages")
        state = copy(ledger.state)
        if not state.offset or (lock := locks.acquire(layout.compaction_lock, 0)) is None:
            return False
    draft = layout.journal.with_name(f".{channel}.compacting")
    try:
        # Only the lines that come in the meantime are copied under the channel's lock.
        rewrite = _Rewrite(layout, state, messages, forget_before)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.writelines(f"{journal.encode(event)}\n".encode() for event in rewrite.events())
            _sync(file)
            if file.tell() >= state.offset:
                return False
            with store.writing(channel) as ledger, layout.journal.open("rb") as old:
                old.seek(state.offset)
                file.writelines(old)
                _sync(file)
                # An index that outlived the old journal would go on at a meaningless offset.
                ledger.discard_indexes()
                os.rename(draft, layout.journal)
                journal.sync_folder(layout.journal.parent)
    except OSError as error:
        raise cannot_write(draft, error) from error
    finally:
        draft.unlink(missing_ok=True)
        locks.release(lock)
    return True


def _sync(file: BinaryIO) -> None:
    file.flush()
    sync_to_disk(file.fileno())


class _Rewrite:
    """The journal as far as the state's offset, for the messages that were there at that point."""

    def __init__(
        self,
        layout: Layout,
        state: State,
        messages: list[tuple[str, str | None]],
        forget_before: float,
    ) -> None:
        self._layout = layout
        self._state = state
        self._forget_before = forget_before
        self._kept = {
            id
            for id, elsewhere in messages
            if not elsewhere or os.path.lexists(layout.message(id, elsewhere))
        }
        self._skipped = 0
        self._last_guard = -1
        self._last_old_unpause = -1

    def events(self) -> Iterator[Event]:
        for offset, event in self._lines():
            if event["op"] == "guard":
                self._last_guard = offset
            is_unpause = event["op"] == "unpause" and is_well_formed(event)
            if is_unpause and event["at"] < self._forget_before:
                self._last_old_unpause = offset
        for offset, event in self._lines():
            if not is_well_formed(event):  # It may be a later version's.
                yield event
                continue
            cursor, behind = event.get("was") or (offset + self._state.cursor_shift, 0)
            for number, part in self._what_stays(offset, event):
                yield part | {"was": [cursor, behind + number]}
        end = self._state.offset + self._state.cursor_shift
        skipped = [{"op": "mail", "ids": [], "skipped": self._skipped, "was": [end, 0]}]
        yield from journal.stamped([*skipped, {"op": "compacted", "cursor": end}])

    def _lines(self) -> Iterator[tuple[int, Event]]:
        offset = 0
        with self._layout.journal.open("rb") as file:
            for line in file:
                if offset >= self._state.offset:
                    return
                if "op" in (event := journal.parse(line, self._layout.journal)):
                    yield offset, event
                offset += len(line)

    def _what_stays(self, offset: int, event: Event) -> Iterator[tuple[int, Event]]:
        """Each part of the line that stays, with the number of its ids that come before that."""
        if event["op"] == "mail":
            self._skipped += event.pop("skipped", None) or 0
        if event["op"] == "gone" and "was" not in event:
            yield 0, event  # Those who follow the events may not have seen this yet.
        elif isinstance(event.get("ids"), list):
            yield from self._runs_of_kept_ids(event)
        elif not self._is_spent(offset, event):
            yield 0, event

    def _runs_of_kept_ids(self, event: Event) -> Iterator[tuple[int, Event]]:
        is_arrival = event["op"] == "mail"
        number = 0
        for stays, run in groupby(event["ids"], lambda id: id in self._kept):
            part = event | {"ids": list(run)}
            if stays and is_arrival and self._skipped:
                part["skipped"] = self._skipped
                self._skipped = 0
            if stays:
                yield number, part
            elif is_arrival:
                self._skipped += len(part["ids"])
            number += len(part["ids"])

    def _is_spent(self, offset: int, event: Event) -> bool:
        is_old = event["at"] < self._forget_before
        match event["op"]:
            case "compacted":
                return True
            case "answered" | "cancel":
                return event["id"] not in self._kept
            case "team":
                return bool(is_old)
            case "reserve" | "unreserve":
                return bool(is_old and event["at"] < time.time() - _LONGEST_RESERVATION_SECONDS)
            case "guard":
                return offset < self._last_guard
            case "pause" | "unpause":
                return offset < self._last_old_unpause
        return False
