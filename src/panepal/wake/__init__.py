"""When to type a notice into a pane, and what: observations in, keystrokes out."""

from panepal.wake.history import WaitingMail
from panepal.wake.machine import Waker
from panepal.wake.signals import Keystroke, Observation, PassOn, PasteNotice, PressEnter

__all__ = [
    "Keystroke",
    "Observation",
    "PassOn",
    "PasteNotice",
    "PressEnter",
    "WaitingMail",
    "Waker",
]
