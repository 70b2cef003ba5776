"""Presses a harness's own interrupt keys, and only while its screen shows a turn."""

import math
from collections.abc import Sequence

# The screen may show a turn a moment after its hook has told of it.
_WAIT_FOR_SCREEN = 4.0
# Keys that come closer together are read as one escape sequence.
_BETWEEN_KEYS = 0.15
# Once the turn has stopped, the same key again opens a menu in most harnesses.
_NOT_AGAIN_WITHIN = 3.0


class Interrupter:
    def __init__(self, keys: Sequence[str]) -> None:
        self.deadline: float | None = None
        self._keys = tuple(keys)
        self._left: list[str] = []
        self._asked_at = self._next_key_at = -math.inf

    def ask(self, now: float) -> None:
        """Soon after another try, this one waits to see whether the turn still runs."""
        if not self._left:
            self._left = list(self._keys)
            self._asked_at = now

    def person_pressed(self, now: float) -> None:
        self._next_key_at = now + _NOT_AGAIN_WITHIN

    def turn_ended(self, *, by_key: bool) -> None:
        self._left = []
        if by_key:
            self._next_key_at = -math.inf

    def step(self, shows_turn: bool, now: float) -> str | None:
        """Returns the name of the key to press."""
        self.deadline = None
        if self._left and now >= max(self._asked_at, self._next_key_at) + _WAIT_FOR_SCREEN:
            self._left = []
        if not (self._left and shows_turn):
            return None
        key = None
        if now >= self._next_key_at:
            key = self._left.pop(0)
            self._next_key_at = now + (_BETWEEN_KEYS if self._left else _NOT_AGAIN_WITHIN)
        self.deadline = self._next_key_at if self._left else None
        return key
