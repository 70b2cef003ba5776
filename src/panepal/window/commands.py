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
    TO_EVERYONE = auto()
    LIST_REQUESTS = auto()
    FIRST_NEW = auto()


class MessageCommand(Enum):
    """Each of these acts on the message that is chosen in the conversation."""

    REPLY = auto()
    COPY = auto()
    SHOW_THREAD = auto()
    TOGGLE_FOLD = auto()
    TOGGLE_SOURCE = auto()
    TOGGLE_RECEIPTS = auto()
    WITHHOLD = auto()
    CANCEL = auto()


class ReviewCommand(Enum):
    """Each of these acts in the diff view."""

    COMMENT = auto()
    SAVE_COMMENT = auto()
    REMOVE_COMMENT = auto()
    LIST_COMMENTS = auto()
    SEND_COMMENTS = auto()
    APPROVE = auto()
    RUN_CHECK = auto()
    SHOW_CHECK = auto()
    MERGE = auto()
    HAND_OVER = auto()
    STOP = auto()
    DISCARD = auto()
    FIND_FILE = auto()
    TOGGLE_UNSEEN = auto()
    TOGGLE_SIDES = auto()
    COPY_OUTCOME = auto()
    BACK = auto()


class OverviewCommand(Enum):
    """Each of these acts on the entry that is chosen in the overview."""

    GO = auto()
    DISMISS = auto()
    SHOW_CHANGE = auto()
    START = auto()
    BACK = auto()


@dataclass(frozen=True)
class ShowChange:
    task: str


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


LinkTarget = (
    Action
    | ToggleMenu
    | FocusPane
    | SidebarCommand
    | ShowMessage
    | CompleteAddress
    | ShowChange
    | ReviewCommand
    | OverviewCommand
)
