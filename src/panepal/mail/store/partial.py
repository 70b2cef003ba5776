"""A small index of the messages that one send depends on, for while the real one is being made."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from panepal.mail.store import folder_scan
from panepal.mail.store.index import MemoryIndex
from panepal.mail.store.journal import Event
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.message_file import read_small_file

_NEWEST = 200
_MOST_MATCHES = 200


class PartialLedger(Ledger):
    """It writes to the real journal, under the lock that `owner` holds.

    It knows the newest messages, and those whose files hold one of the `texts`.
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
        found: dict[bytes, list[str]] = {text.encode(errors="replace"): [] for text in texts}
        for id in ids if texts else ():
            with suppress(FileNotFoundError, PermissionError, ValueError):
                content = read_small_file(self.layout.message(id))
                for text, holders in found.items():
                    if text in content:
                        holders.append(id)
        return [id for each in found.values() for id in (*each[:1], *each[-_MOST_MATCHES:])]
