"""Presses a harness's own interrupt keys, and only while its screen shows a turn."""

import math
from collections.abc import Sequence

from panepal.wake import PressKey

# The screen may show a turn a moment after its hook has told of it.
_WAIT_FOR_SCREEN = 2.0
# Keys that come closer together are read as one escape sequence.
_BETWEEN_KEYS = 0.15
# Once the turn has stopped, the same key again opens a menu in most harnesses.
_NOT_AGAIN_WITHIN = 3.0


class Interrupter:
    def __init__(self, keys: Sequence[str]) -> None:
        self.deadline: float | None = None
        self._keys = tuple(keys)
        self._left: list[str] = []
        self._give_up_at = self._pressed_at = -math.inf

    def ask(self, now: float) -> None:
        if not self._left and now >= self._pressed_at + _NOT_AGAIN_WITHIN:
            self._left, self._give_up_at = list(self._keys), now + _WAIT_FOR_SCREEN

    def turn_ended(self) -> None:
        self._left, self._pressed_at, self.deadline = [], -math.inf, None

    def step(self, shows_turn: bool, now: float) -> list[PressKey]:
        self.deadline = None
        if now >= self._give_up_at:
            self._left = []
        if not (self._left and shows_turn):
            return []
        keys = []
        if now >= self._pressed_at + _BETWEEN_KEYS:
            keys, self._pressed_at = [PressKey(self._left.pop(0))], now
        self.deadline = self._pressed_at + _BETWEEN_KEYS if self._left else None
        return keys
