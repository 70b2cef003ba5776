"""Mail that a hook has printed, until it is known whether the model got it.

Each handover carries a random receipt. The mail counts as read once the harness has written that
receipt to its transcript and the model has replied. Anything less makes it unread again.
"""

from collections.abc import Iterable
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
        self.dropped: set[str] = set()
        """The harness has dropped these once, so the agent must fetch them with its tool."""
        self._pending: dict[str, _Handover] = {}
        self._dropped_in_a_row = 0

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(id for one in self._pending.values() for id in one.ids)

    @property
    def all_recorded(self) -> bool:
        return all(one.is_recorded for one in self._pending.values())

    @property
    def are_working(self) -> bool:
        return self._dropped_in_a_row < _MOST_DROPPED_IN_A_ROW

    def add(self, receipt: str, ids: Iterable[str]) -> None:
        self._pending[receipt] = _Handover(tuple(ids))

    def recorded(self, receipt: str) -> None:
        if handover := self._pending.get(receipt):
            handover.is_recorded, self._dropped_in_a_row = True, 0

    def model_replied(self) -> list[MarkRead | PutBack]:
        for handover in self._pending.values():
            handover.replies += 1
        return [
            self._settle(receipt)
            for receipt, one in list(self._pending.items())
            if one.is_recorded or one.replies >= _MOST_REPLIES_WITHOUT_RECEIPT
        ]

    def turn_done(self) -> list[MarkRead | PutBack]:
        return [self._settle(receipt) for receipt in list(self._pending)]

    def turn_cut_off(self) -> list[MarkRead | PutBack]:
        pending, self._pending = self._pending, {}
        return [PutBack(one.ids) for one in pending.values()]

    def _settle(self, receipt: str) -> MarkRead | PutBack:
        handover = self._pending.pop(receipt)
        if handover.is_recorded:
            return MarkRead(handover.ids)
        self.dropped.update(handover.ids)
        self._dropped_in_a_row += 1
        return PutBack(handover.ids)
