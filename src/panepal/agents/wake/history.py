"""Which mail has had how many wakes, and which requests have had their reminder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from panepal.agents.kept import Kept

# Seconds of rest after the first, second and last try; then the user is alerted.
BACK_OFF = (3.0, 10.0, 10.0)
MAX_TRIES = len(BACK_OFF)
# An answer sent at the end of a turn needs a moment to be seen in the store.
ANSWER_GRACE = 1.0


class WaitingMail(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def sender(self) -> str: ...
    @property
    def reminded(self) -> bool:
        """Whether the store knows of a reminder for this request, perhaps from an earlier team."""

    @property
    def is_task(self) -> bool: ...
    @property
    def urgent(self) -> bool: ...
    @property
    def first_line(self) -> str | None:
        """Only a message from the user has one."""


@dataclass
class _Record:
    mail: WaitingMail
    tries: int = 0
    woken: bool = False
    given_up: bool = False


def _new_request(mail: WaitingMail) -> _Record:
    return _Record(mail, tries=1, given_up=True) if mail.reminded else _Record(mail)


class WakeHistory:
    """`rest` is always how long the pane has been ready since the last wake or turn."""

    def __init__(self) -> None:
        self._mail: dict[str, _Record] = {}
        self._owed: dict[str, _Record] = {}
        self._of_last_host: dict[str, tuple[int, bool, bool]] = {}

    @property
    def counts(self) -> Kept[dict[str, tuple[int, bool, bool]]]:
        """The store knows which mail waits, but not how often it has been woken for."""
        own = {id: (one.tries, one.woken, one.given_up) for id, one in self._mail.items()}
        return self._of_last_host | own

    @counts.setter
    def counts(self, counts: dict[str, tuple[int, bool, bool]]) -> None:
        self._of_last_host = counts

    def update(self, waiting: Sequence[WaitingMail], owed: Sequence[WaitingMail]) -> None:
        earlier = self._of_last_host
        self._of_last_host = {}
        self._mail = {
            one.id: self._mail.get(one.id) or _Record(one, *earlier.get(one.id, ()))
            for one in waiting
        }
        for one in waiting:
            self._mail[one.id].mail = one
        self._owed = {one.id: self._owed.get(one.id) or _new_request(one) for one in owed}

    @property
    def has_mail(self) -> bool:
        return bool(self._mail or self._owed)

    @property
    def waiting(self) -> list[WaitingMail]:
        return [record.mail for record in self._mail.values()]

    @property
    def unreminded(self) -> list[WaitingMail]:
        return [record.mail for record in self._owed.values() if not record.tries]

    @property
    def reminded(self) -> frozenset[str]:
        """The requests for which this waker has typed a reminder."""
        owed = self._owed.items()
        return frozenset(id for id, one in owed if one.tries and not one.mail.reminded)

    @property
    def unanswered(self) -> frozenset[str]:
        return frozenset(id for id, record in self._owed.items() if record.given_up)

    @property
    def woken(self) -> frozenset[str]:
        return frozenset(id for id, record in self._mail.items() if record.woken)

    @property
    def all_woken(self) -> bool:
        return all(record.woken for record in self._mail.values())

    @property
    def tries(self) -> int:
        return max((record.tries for record in self._mail.values()), default=0)

    @property
    def given_up(self) -> bool:
        return any(record.given_up for record in self._mail.values())

    def rest_before_wake(self) -> float | None:
        """None if no mail has a try left."""
        fewest = min((record.tries for record in self._mail.values()), default=MAX_TRIES)
        return (0.0, *BACK_OFF)[fewest] if fewest < MAX_TRIES else None

    def count_try(self) -> None:
        for record in self._mail.values():
            record.tries += 1

    def forget_tries(self) -> None:
        self._mail = {id: _Record(record.mail) for id, record in self._mail.items()}

    def count_submitted(self) -> None:
        """Mail that came in while the notice was being typed is covered by it too."""
        for record in self._mail.values():
            record.tries = max(record.tries, 1)
            record.woken = True

    def count_reminder(self) -> None:
        for record in self._owed.values():
            record.tries = 1

    def give_up(self, rest: float) -> float | None:
        """Give up on what has had its last chance. Returns the rest at which more will have."""
        limits = [(one, BACK_OFF[-1]) for one in self._mail.values() if one.tries >= MAX_TRIES]
        limits += [(one, ANSWER_GRACE) for one in self._owed.values() if one.tries]
        for record, limit in limits:
            record.given_up |= rest >= limit
        return min((limit for record, limit in limits if not record.given_up), default=None)
