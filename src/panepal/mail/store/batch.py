"""A ledger for many small pieces of work under one lock, with one append and one commit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from panepal.mail.model.message import Message
from panepal.mail.store import journal
from panepal.mail.store.index import Index
from panepal.mail.store.journal import Event
from panepal.mail.store.layout import Layout
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.replay import Replay


class BatchingLedger(Ledger):
    """In a batch, each event is applied at once, so the next piece of work sees it.

    Nobody else does: the index is committed only after the journal has all of them.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, Index(layout.index))
        self._thread: int | None = None
        self._unwritten: list[Event] = []
        self._must_sync = False
        self._messages: dict[str, Message | None] = {}

    @property
    def is_in_batch(self) -> bool:
        """Whether the calling thread is."""
        return self._thread == threading.get_ident()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Needs the lock and an index that has caught up. It is for receipts, not for sending."""
        self._thread = threading.get_ident()
        try:
            yield
            if self._write():
                self.state.offset = journal.size(self.layout.journal)
                self.save()
        except BaseException:
            self._index.close()  # This drops what was applied.
            raise
        finally:
            self._thread = None
            self._unwritten = []
            self._must_sync = False
            self._messages = {}

    def record(self, *events: Event, durable: bool = False) -> None:
        if not self.is_in_batch:
            super().record(*events, durable=durable)
            return
        for event in journal.stamped(events):
            self._apply_unwritten(event)
            self._must_sync |= durable

    def load(self, id: str, elsewhere: str | None, thread: str) -> Message | None:
        if not self.is_in_batch:
            return super().load(id, elsewhere, thread)
        if id not in self._messages:
            self._messages[id] = super().load(id, elsewhere, thread)
        return self._messages[id]

    def _apply_unwritten(self, event: Event) -> None:
        self._retry_if_damaged(lambda: Replay(self._index.db, self.state, self.layout).apply(event))
        self._unwritten.append(event)

    def _write(self) -> bool:
        events = self._unwritten
        self._unwritten = []
        if events:
            self.append(*events, durable=self._must_sync)
        return bool(events)

    def _open(self) -> None:
        # An index that turns out to be damaged in a batch is made again from the journal.
        self._write()
        super()._open()
