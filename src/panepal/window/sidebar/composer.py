"""Writing a message: the text field, its addressees, its long pastes, and sending it."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from textual import events
from textual.message import Message as TextualMessage
from textual.widgets import TextArea

from panepal.errors import BadInput
from panepal.mail.model.addresses import parse_address
from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.names import ALL, HUMAN, PANEPAL
from panepal.text import visible
from panepal.views.team_view import WindowView
from panepal.window.commands import SidebarCommand
from panepal.window.dialogs.base import NEW_LINE_KEYS

_COMMAND_KEYS = {
    "enter": SidebarCommand.SEND,
    "ctrl+s": SidebarCommand.INTERRUPT_AND_SEND,
    "ctrl+g": SidebarCommand.OPEN_EDITOR,
    "pageup": SidebarCommand.PAGE_UP,
    "pagedown": SidebarCommand.PAGE_DOWN,
}
_LONGEST_ADDRESSING = 1000
_MENTION = re.compile(r"\s*@((?:[\w-]+:(?=[\w*-]+/))?[\w/*-]+)[,:]?(?:[ \t]*\n|[ \t]+|\Z)")
_PARTIAL_MENTION = re.compile(r"(?:^|\s)@([\w:/*-]*)\Z")
_LONGEST_SHOWN = 5000
_MOST_LINES_SHOWN = 100
_LABEL = re.compile(r"\[Text \d+: [\d,]+ (?:lines|characters)\]")


def split_mentions(text: str) -> tuple[list[str], str]:
    """The addresses at the start of a draft, and the body after them."""
    addresses, end = _mentions(text)
    return addresses, text[end:].strip("\n").rstrip()


def _mentions(text: str) -> tuple[list[str], int]:
    addresses = []
    end = 0
    while mention := _MENTION.match(text, end):
        addresses.append(mention[1].lower())
        end = mention.end()
    return list(dict.fromkeys(addresses)), end


class Composer(TextArea):
    class CommandKey(TextualMessage):
        def __init__(self, command: SidebarCommand) -> None:
            super().__init__()
            self.command = command

    def __init__(
        self, draft: str, sent: Callable[[], Sequence[str]], addresses: Callable[[], Sequence[str]]
    ) -> None:
        self._folds = Folds()
        super().__init__(self._folded(draft), highlight_cursor_line=False)
        self.cursor_blink = False
        self._sent = sent
        self._addresses = addresses
        self._recalled = 0
        self._before_recall = ""

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    @property
    def draft(self) -> str:
        """The whole text, with each folded part written out."""
        return self._folds.unfold(self.text)

    @property
    def completions(self) -> list[str]:
        typed = self._partial_mention()
        if typed is None:
            return []
        return [one for one in self._addresses() if one.startswith(typed.lower())]

    def complete(self, address: str) -> None:
        row, column = self.cursor_location
        start = (row, column - len(self._partial_mention() or ""))
        self.replace(f"{address} ", start, (row, column), maintain_selection_offset=False)

    def set_draft(self, text: str) -> None:
        """This can be undone, unlike setting `text`."""
        self.replace(self._folded(visible(text)), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def take_draft(self) -> str:
        text = self.draft
        self._recalled = 0
        self.load_text("")
        self._folds.clear()
        return text

    def quote(self, pane: str, text: str) -> None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        lead = "\n" if self.cursor_location[1] else ""
        self.insert(
            f"{lead}From {pane}'s pane:\n{fence}\n{self._folds.fold(visible(text))}\n{fence}\n"
        )

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.replace(self._folded(event.text), *self.selection, maintain_selection_offset=False)

    def on_key(self, event: events.Key) -> None:
        completions = self.completions
        if command := _COMMAND_KEYS.get(event.key):
            self.post_message(self.CommandKey(command))
        elif event.key in NEW_LINE_KEYS:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif event.key == "tab" and completions:
            self.complete(completions[0])
        elif event.key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif event.key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif event.key == "backspace" and (label := self._label_before_cursor()):
            row, column = self.cursor_location
            self.delete((row, column - len(label)), (row, column))
        else:
            return
        event.stop()
        event.prevent_default()

    def _folded(self, text: str) -> str:
        """The addresses at the start are never folded, so the user can see them."""
        _, end = _mentions(text[:_LONGEST_ADDRESSING])
        return text[:end] + self._folds.fold(text[end:])

    def _label_before_cursor(self) -> str | None:
        row, column = self.cursor_location
        before = self.document[row][:column] if self.selection.is_empty else ""
        return self._folds.label_ending(before)

    def _partial_mention(self) -> str | None:
        row, column = self.cursor_location
        typed = _PARTIAL_MENTION.search(self.document[row][:column])
        return typed[1] if typed else None

    def _recall(self, step: int) -> None:
        sent = self._sent()
        if 0 <= self._recalled + step <= len(sent):
            if not self._recalled:
                self._before_recall = self.draft
            self._recalled += step
            self.set_draft(sent[-self._recalled] if self._recalled else self._before_recall)


def addressed_panes(
    addresses: Sequence[str], reply_to: Message | None, team: WindowView
) -> list[str]:
    """Mail to `any` is for no pane in particular, so it names none."""
    names = set()
    for text in addresses or [default_address(reply_to)]:
        with suppress(BadInput):  # Sending says what is wrong with it.
            address = parse_address(text, team.channel)
            if address.channel == team.channel or address == (ALL, ALL):
                names.add(address.name)
    return [name for name in team.agents if name in names or ALL in names]


def default_address(reply_to: Message | None) -> str:
    if reply_to is None or reply_to.sender == PANEPAL:
        return ALL
    return (reply_to.recipient or ALL) if reply_to.sender == HUMAN else reply_to.sender


class Folds:
    """Replaces long texts with short labels, since the composer is slow with megabytes."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """The label that stands for a long text, or a short text itself."""
        lines = text.removesuffix("\n").count("\n") + 1
        if len(text) <= _LONGEST_SHOWN and lines <= _MOST_LINES_SHOWN:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        label = f"[Text {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def unfold(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def label_ending(self, text: str) -> str | None:
        return next((label for label in self._texts if text.endswith(label)), None)

    def clear(self) -> None:
        self._texts.clear()


class Outbox:
    def __init__(self, mail: Connection) -> None:
        self._mail = mail
        self._attempt = os.urandom(8).hex()

    def send(
        self, addresses: Sequence[str], body: str, reply_to: Message | None, seen: Sequence[str]
    ) -> None:
        """This blocks. If one of several addressees is refused, a retry sends no duplicates."""
        recipients: Sequence[str | None] = addresses or (None,)
        for to in recipients:
            content = repr((to, body, reply_to and reply_to.id)).encode()
            options = SendOptions(
                to=to,
                in_reply_to=reply_to.id if reply_to else None,
                reply_to_sender=reply_to is not None and to is None,
                key=f"{self._attempt}-{hashlib.sha256(content).hexdigest()[:16]}",
            )
            mailbox.send(self._mail, body, options)
        self._attempt = os.urandom(8).hex()
        if seen:
            mailbox.mark_read(self._mail, seen)
