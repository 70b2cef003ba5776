"""What a key or a click can ask for, besides the actions that follow the prefix."""

from dataclasses import dataclass
from enum import Enum, auto

from panepal.config.keys import Action


class SidebarCommand(Enum):
    BACK = auto()
    SEARCH = auto()
    FILTER = auto()
    SHOW_ALL = auto()
    FOLLOW = auto()
    PAGE_UP = auto()
    PAGE_DOWN = auto()
    WRITE = auto()
    SEND = auto()
    INTERRUPT_AND_SEND = auto()
    OPEN_EDITOR = auto()
    CANCEL_REPLY = auto()


class MessageCommand(Enum):
    """Each of these acts on the message that is chosen in the conversation."""

    REPLY = auto()
    COPY = auto()
    SHOW_THREAD = auto()
    TOGGLE_FOLD = auto()
    TOGGLE_SOURCE = auto()
    WITHHOLD = auto()
    CANCEL = auto()


@dataclass(frozen=True)
class ShowMessage:
    id: str


@dataclass(frozen=True)
class CompleteAddress:
    address: str


@dataclass(frozen=True)
class FocusPane:
    name: str


@dataclass(frozen=True)
class ToggleMenu:
    pass


LinkTarget = Action | ToggleMenu | FocusPane | SidebarCommand | ShowMessage | CompleteAddress
