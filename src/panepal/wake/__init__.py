"""When to type a notice into a pane, and what: observations in, keystrokes out."""

from panepal.wake.ledger import Letter
from panepal.wake.machine import Waker
from panepal.wake.signals import Action, Observation, PassOn, PasteNotice, PressEnter

__all__ = ["Action", "Letter", "Observation", "PassOn", "PasteNotice", "PressEnter", "Waker"]
