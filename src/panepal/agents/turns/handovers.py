"""Mail that a hook has printed, until it is known whether the model got it.

Each handover carries a random receipt. The mail counts as read once the harness has written that
receipt to its transcript and the model has replied. Anything less makes it unread again.
"""

from collections.abc import Collection
from dataclasses import dataclass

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
    def __init__(self) -> None:
        self.ids: frozenset[str] = frozenset()
        """The mail that has been handed over, and is neither read nor put back."""
        self.told_of: set[str] = set()
        """The mail that a hook has told the agent to fetch with its tool."""
        self._dropped: set[str] = set()
        self._pending: dict[str, _Handover] = {}
        self._dropped_in_a_row = 0

    def can_carry(self, id: str) -> bool:
        """Mail that a hook has once failed to bring is left to the tool, so that no wake loops."""
        has_failed = id in self._dropped or id in self.told_of
        return not has_failed and self._dropped_in_a_row < _MOST_DROPPED_IN_A_ROW

    def add(self, receipt: str, ids: Collection[str], told_of: Collection[str]) -> None:
        self.told_of.update(told_of)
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
        """A turn also looks done when the word of its failure is lost, so that proves nothing."""
        return [self._give_up(receipt) for receipt in list(self._pending)]

    def turn_cut_off(self) -> list[PutBack]:
        return [PutBack(self._remove(receipt)) for receipt in list(self._pending)]

    def _give_up(self, receipt: str) -> PutBack:
        self._dropped_in_a_row += not self._pending[receipt].is_recorded
        ids = self._remove(receipt)
        self._dropped.update(ids)
        return PutBack(ids)

    def _remove(self, receipt: str) -> tuple[str, ...]:
        ids = self._pending.pop(receipt).ids
        self.ids = self.ids.difference(ids)
        return ids
