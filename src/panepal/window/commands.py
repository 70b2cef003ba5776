"""The commands that a key or a click can give, and the clickable text that gives them."""

from dataclasses import dataclass
from enum import Enum, auto

from textual import events
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Static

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
    """Each of these acts on the message that is selected in the conversation."""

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
    TOGGLE_SERVER = auto()
    EARLIER_TURN = auto()
    LATER_TURN = auto()
    REWIND = auto()
    HAND_OVER = auto()
    COMPARE = auto()
    NEXT_RIVAL = auto()
    MERGE = auto()
    ASK_AGENT = auto()
    STOP = auto()
    DISCARD = auto()
    FIND_FILE = auto()
    TOGGLE_UNSEEN = auto()
    TOGGLE_SIDES = auto()
    COPY_OUTCOME = auto()
    SELECT = auto()
    TOGGLE_SEEN = auto()
    TOGGLE_FOLD = auto()
    TOGGLE_NOTES = auto()
    MORE_CONTEXT = auto()
    SEARCH = auto()
    NEXT_MATCH = auto()
    PREVIOUS_MATCH = auto()
    NEXT_HUNK = auto()
    PREVIOUS_HUNK = auto()
    NEXT_FILE = auto()
    PREVIOUS_FILE = auto()
    EDIT = auto()
    DROP = auto()
    DROP_FILE = auto()
    UNDO_DROP = auto()
    OPEN = auto()
    LIST_KEYS = auto()
    BACK = auto()


class ListCommand(Enum):
    """Each of these acts on the list, or on the line that is chosen there."""

    GO = auto()
    SHOW_CHANGE = auto()
    DISMISS = auto()
    HAND_OVER = auto()
    PIN = auto()
    ASSIGN = auto()
    MERGE_ALL = auto()
    START = auto()
    FILTER = auto()
    CLEAR_FILTER = auto()
    PAGE_UP = auto()
    PAGE_DOWN = auto()
    BACK = auto()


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


@dataclass(frozen=True)
class ToggleStory:
    """Makes the sidebar follow the chosen task, or show all messages again."""


LinkTarget = (
    Action
    | ToggleMenu
    | ToggleStory
    | FocusPane
    | SidebarCommand
    | ShowMessage
    | CompleteAddress
    | ReviewCommand
    | ListCommand
)


class LinkClicked(Message):
    def __init__(self, target: LinkTarget) -> None:
        super().__init__()
        self.target = target


def link(text: str | Content, look: str, target: LinkTarget) -> Content:
    content = Content(text) if isinstance(text, str) else text
    return content.stylize_before(look).stylize(Style.from_meta({"target": target}))


def key_links(*keys: tuple[str, str, LinkTarget]) -> Content:
    return Content("  ").join(
        link(Content.assemble((key, "$muted"), f" {text}"), "", command)
        for key, text, command in keys
    )


class LinkLabel(Static):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, markup=False)
        self._shown = Content()

    def show(self, *parts: str | Content | tuple[str, str]) -> None:
        content = Content.assemble(*parts)
        if not content.is_same(self._shown):
            self._shown = content
            self.update(content, layout=not self.styles.height or self.styles.height.is_auto)

    def on_click(self, event: events.Click) -> None:
        if target := event.style.meta.get("target"):
            event.stop()
            self.post_message(LinkClicked(target))
