"""The list of all keys."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from panepal.config import Settings
from panepal.config.keys import ACTIONS
from panepal.window.dialogs.base import Dialog

_OTHER_KEYS = {
    "Writing a message": {
        "enter": "Send. A leading @name stays the recipient until @all",
        "ctrl+s": "Interrupt the recipients, then send",
        "shift+enter": "New line (also alt+enter and ctrl+j)",
        "tab": "Complete a name; otherwise go to the messages",
        "up, down": "Recall your earlier messages",
        "ctrl+g": "Write in $EDITOR",
        "esc": "Back to the pane",
    },
    "Browsing messages": {
        "up, down": "Select a message; end returns to the newest",
        "enter": "Fold or unfold",
        "v, d": "Read at full width; show or hide its receipts",
        "r, c, s": "Reply; copy; show its source",
        "/, f, t": "Search; filter by agent; show its thread",
        "T": "Show only the chosen task's story, or all again",
        "x": "Cancel the request",
        "w": "While paused: withhold it, or release it",
    },
    "The list, and all projects": {
        "up, down": "Choose a line, and show its pane",
        "enter": "Go to it, or resume a stopped team",
        "/, g, p": "Filter; show its change; pin its pane",
        "T, M": "Assign a task; merge all that are ready",
        "x, h, a": "Dismiss; hand over; start in another folder",
    },
    "Scrolling a pane": {
        "arrows, hjkl": "Move; also page up and down, g G, w b e, 0 $",
        "v, V": "Select characters; select lines",
        'y, "': "Copy; quote in a message",
        "/, n, N": "Search; go to the match above; go to the one below",
        "further up": "The agent's recorded turns, which you can search too",
    },
    "Reviewing a change": {
        "c, s, m": "Comment on a line; send your comments; merge",
        "t, f, /": "Mark a file as seen; go to a file; search",
        "?": "List all its keys",
    },
    "A line in the list": {
        "▲, ★": "Is held up until you act; has news for you",
        "◐, ✓, ○": "Working; ready; queued",
    },
    "A pane's last turn": {
        "◐": "Running",
        "★, ✓": "Done and not yet seen; done and seen",
        "✗, ■": "Failed; interrupted",
        "~$": "Estimated cost",
    },
    "Mouse": {
        "drag": "Select and copy in a pane or a message, or move a border",
        "alt+drag": "Select even if the program uses the mouse",
        "double click": "Select a word; on a pane's title, zoom",
    },
}


class Help(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark,enter", "close")]

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def compose(self) -> ComposeResult:
        prefix = self._settings.prefix
        keys = self._settings.keys
        lines = [
            Content(f"Every key goes to the pane with the heavy frame, except {prefix}."),
            Content("Agents are woken for new mail when idle, unless you have a draft there."),
            _heading(f"After {prefix}"),
            _row("1-9", "Focus a pane"),
            *(_row(keys.get(name, ""), one.label) for name, one in ACTIONS.items()),
        ]
        for heading, rows in _OTHER_KEYS.items():
            lines += [_heading(heading), *(_row(key, text) for key, text in rows.items())]
        with VerticalScroll(classes="box") as box:
            box.border_title = "Help"
            box.border_subtitle = "↑ ↓ scroll · esc close"
            yield Static(Content("\n").join(lines))


def _heading(text: str) -> Content:
    return Content.styled(f"\n{text}", "bold")


def _row(key: str, text: str) -> Content:
    return Content.assemble((f"  {key:<14}", "bold $primary"), text)
