"""When to type a notice into a pane, and what: observations in, keystrokes out."""

from panepal.agents.wake.history import WaitingMail
from panepal.agents.wake.machine import Waker
from panepal.agents.wake.tracker import (
    EraseNotice,
    Keystroke,
    Observation,
    PassOn,
    PasteNotice,
    PressEnter,
    PressKey,
)
