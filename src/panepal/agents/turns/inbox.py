"""One agent's mail as the store last showed it, and what the person's interrupts have set aside."""

from collections.abc import Sequence, Set

from panepal.agents.wake import WaitingMail
from panepal.names import HUMAN


class Inbox:
    def __init__(self) -> None:
        self.waiting: Sequence[WaitingMail] = ()
        self.paused = False
        self.set_aside: frozenset[str] = frozenset()
        """The person's mail whose turn they interrupted. It waits for their next word."""
        self._owed: Sequence[WaitingMail] = ()
        self._interrupted: set[str] = set()
        self._not_to_remind: set[str] = set()

    @property
    def has_mail(self) -> bool:
        return bool(self.waiting or self._owed)

    @property
    def to_remind(self) -> list[WaitingMail]:
        return [one for one in self._owed if one.id not in self._not_to_remind]

    def deliverable(self, but: Set[str]) -> list[WaitingMail]:
        return [one for one in self.waiting if not (one.id in self.set_aside or one.id in but)]

    def update(
        self, waiting: Sequence[WaitingMail], owed: Sequence[WaitingMail], paused: bool
    ) -> bool:
        """Returns whether anything changed."""
        changed = (waiting, owed, paused) != (self.waiting, self._owed, self.paused)
        self.waiting = waiting
        self._owed = owed
        self.paused = paused
        self._set_aside()
        return changed

    def turn_was_interrupted(self, ids: Set[str]) -> None:
        """`ids` is the mail that the turn was given, or was woken for, and has not read."""
        self._interrupted |= ids
        # A task stays wanted until it is cancelled, so the turn after a correction must answer it.
        stopped = (one for one in self._owed if _is_from_person(one) and not one.is_task)
        self._not_to_remind = {one.id for one in stopped}
        self._set_aside()

    def release(self) -> None:
        self._interrupted = set()
        self.set_aside = frozenset()

    def _set_aside(self) -> None:
        self.set_aside = frozenset(one.id for one in self.waiting if _is_from_person(one))
        if not self.set_aside <= self._interrupted:
            self.release()


def _is_from_person(mail: WaitingMail) -> bool:
    return mail.sender.rpartition("/")[2] == HUMAN
