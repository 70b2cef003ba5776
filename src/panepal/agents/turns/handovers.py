"""Mail that a hook has printed, until it is known whether the model got it.

Each handover carries a random receipt. The mail counts as read once the harness has written that
receipt to its transcript and the model has replied. Anything less makes it unread again.
"""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass

from panepal.agents.kept import Kept
from panepal.agents.wake.history import WaitingMail
from panepal.names import HUMAN

# If the model has replied this often and the receipt has not shown, the harness dropped the text.
_MOST_REPLIES_WITHOUT_RECEIPT = 3
_MOST_DROPPED_IN_A_ROW = 2


@dataclass(frozen=True)
class MarkRead:
    ids: tuple[str, ...]


@dataclass(frozen=True)
class PutBack:
    ids: tuple[str, ...]


@dataclass
class _Handover:
    ids: tuple[str, ...]
    is_recorded: bool = False
    replies: int = 0


class Handovers:
    ids: Kept[frozenset[str]]
    announced: Kept[set[str]]
    _dropped: Kept[set[str]]
    _pending: Kept[dict[str, _Handover]]
    _dropped_in_a_row: Kept[int]

    def __init__(self) -> None:
        self.ids = frozenset()
        """The mail that has been handed over, and is neither read nor put back."""
        self.announced = set()
        """The mail that a hook has told the agent to fetch with its tool."""
        self._dropped = set()
        self._pending = {}
        self._dropped_in_a_row = 0

    def can_carry(self, id: str) -> bool:
        """Mail that a hook has once failed to bring is left to the tool, so that no wake loops."""
        has_failed = id in self._dropped or id in self.announced
        return not has_failed and self._dropped_in_a_row < _MOST_DROPPED_IN_A_ROW

    def add(self, receipt: str, ids: Collection[str], announced: Collection[str]) -> None:
        self.announced.update(announced)
        if ids:
            self._pending[receipt] = _Handover(tuple(ids))
            self.ids = self.ids.union(ids)

    def recorded(self, receipt: str) -> None:
        if handover := self._pending.get(receipt):
            handover.is_recorded = True
            self._dropped_in_a_row = 0

    def prompt_recorded(self) -> list[PutBack]:
        """The next reply is to this prompt, and the harness may have forgotten what came before."""
        earlier = [receipt for receipt, one in self._pending.items() if one.is_recorded]
        return [PutBack(self._remove(receipt)) for receipt in earlier]

    def model_replied(self) -> list[MarkRead | PutBack]:
        effects: list[MarkRead | PutBack] = []
        for receipt, handover in list(self._pending.items()):
            handover.replies += 1
            if handover.is_recorded:
                effects.append(MarkRead(self._remove(receipt)))
            elif handover.replies >= _MOST_REPLIES_WITHOUT_RECEIPT:
                effects.append(self._give_up(receipt))
        return effects

    def turn_done(self) -> list[PutBack]:
        """A turn also looks done when the report of its failure is lost, so that proves nothing."""
        return [self._give_up(receipt) for receipt in list(self._pending)]

    def turn_cut_off(self) -> list[PutBack]:
        return [PutBack(self._remove(receipt)) for receipt in list(self._pending)]

    def _give_up(self, receipt: str) -> PutBack:
        if not self._pending[receipt].is_recorded:
            self._dropped_in_a_row += 1
        ids = self._remove(receipt)
        self._dropped.update(ids)
        return PutBack(ids)

    def _remove(self, receipt: str) -> tuple[str, ...]:
        ids = self._pending.pop(receipt).ids
        self.ids = self.ids.difference(ids)
        return ids


class Inbox:
    """One agent's mail as the store last showed it, and what interrupts have set aside."""

    _interrupted: Kept[set[str]]
    _not_to_remind: Kept[set[str]]

    def __init__(self) -> None:
        self.waiting: Sequence[WaitingMail] = ()
        self.paused = False
        self.set_aside: frozenset[str] = frozenset()
        """The user's mail whose turn they interrupted. It waits for their next message."""
        self._owed: Sequence[WaitingMail] = ()
        self._interrupted = set()
        self._not_to_remind = set()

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
        stopped = (one for one in self._owed if _is_from_user(one) and not one.is_task)
        self._not_to_remind = {one.id for one in stopped}
        self._set_aside()

    def release(self) -> None:
        self._interrupted = set()
        self.set_aside = frozenset()

    def _set_aside(self) -> None:
        self.set_aside = frozenset(one.id for one in self.waiting if _is_from_user(one))
        if not self.set_aside <= self._interrupted:
            self.release()


def _is_from_user(mail: WaitingMail) -> bool:
    return mail.sender.rpartition("/")[2] == HUMAN
