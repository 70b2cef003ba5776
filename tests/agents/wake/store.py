"""A pretend store, with one agent's mail."""

from typing import NamedTuple

from panepal.mail.store.upkeep import RESERVATION_SECONDS


class Mail(NamedTuple):
    id: str
    sender: str = "bob"
    reminded: bool = False
    urgent: bool = False
    first_line: str | None = None
    is_remote: bool = False
    is_task: bool = False


class Store:
    def __init__(self, clock, on_change):
        self.mail, self.read, self.reserved = {}, set(), {}
        self.owed, self.paused = [], False
        self._clock, self._on_change = clock, on_change

    @property
    def unread(self):
        return [one for id, one in self.mail.items() if id not in self.read]

    @property
    def waiting(self):
        return [one for one in self.unread if one.id not in self.reserved]

    def add(self, **fields):
        id = f"m{len(self.mail)}"
        self.mail[id] = Mail(id, **fields)

    def take(self, ids):
        ids = [] if self.paused else list(ids)
        if ids:
            self.reserved |= dict.fromkeys(ids, self._clock.now)
            self._clock.after(RESERVATION_SECONDS, self._lapse, ids, self._clock.now)
            self._on_change()
        return ids

    def mark_read(self, ids):
        self.read.update(ids)
        self._release(ids)

    def put_back(self, ids):
        self.read.difference_update(ids)
        self._release(ids)

    def _lapse(self, ids, taken_at):
        self._release([id for id in ids if self.reserved.get(id) == taken_at])

    def _release(self, ids):
        for id in ids:
            self.reserved.pop(id, None)
        if ids:
            self._on_change()
