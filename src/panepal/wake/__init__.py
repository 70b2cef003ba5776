"""When to type a notice into a pane, and what: observations in, keystrokes out."""

from panepal.wake.history import WaitingMail
from panepal.wake.machine import Waker
from panepal.wake.signals import (
    EraseNotice,
    Keystroke,
    Observation,
    PassOn,
    PasteNotice,
    PressEnter,
    PressKey,
)

__all__ = [
    "EraseNotice",
    "Keystroke",
    "Observation",
    "PassOn",
    "PasteNotice",
    "PressEnter",
    "PressKey",
    "WaitingMail",
    "Waker",
]
