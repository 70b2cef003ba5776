"""Where the person writes."""

import re
from collections.abc import Callable, Sequence

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from panepal.text import visible
from panepal.window.commands import SidebarCommand
from panepal.window.dialogs.text_box import NEW_LINE_KEYS
from panepal.window.sidebar.folds import Folds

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
    class CommandKey(Message):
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
        """The addresses at the start are never folded, so the person can see them."""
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
