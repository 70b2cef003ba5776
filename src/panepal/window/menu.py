"""What the prefix key shows: everything that can follow it."""

from collections.abc import Mapping
from functools import partial

from textual.content import Content

from panepal.config import Settings
from panepal.config.keys import ACTION_GROUPS, ACTIONS, Action
from panepal.window.links import LinkLabel, link

_GLYPHS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_COLUMNS = 3
_GAP = 2
_LAST_ROW = {
    "Focus": (Action.FOCUS_LEFT, Action.FOCUS_RIGHT, Action.FOCUS_UP, Action.FOCUS_DOWN),
    "Move a border": (
        Action.BORDER_LEFT,
        Action.BORDER_RIGHT,
        Action.BORDER_UP,
        Action.BORDER_DOWN,
    ),
    "Sidebar width": (Action.SIDEBAR_WIDER, Action.SIDEBAR_NARROWER),
}


class Menu(LinkLabel):
    _listed: Settings | None = None

    def list_keys(self, settings: Settings) -> None:
        if settings == self._listed:
            return
        self._listed = settings
        keys = {action: _GLYPHS.get(key, key) for action, key in settings.keys.items()}
        groups = list(ACTION_GROUPS.items())[:-1]  # The last group is the last row.
        columns: list[list[Content]] = []
        for number, (heading, group) in enumerate(groups[:_COLUMNS]):
            # Each later group is a row, with one action in each column.
            below = [list(later)[number] for _, later in groups[_COLUMNS:]]
            width = max(len(keys.get(name, "")) for name in (*group, *below))
            item = partial(_item, keys, width)
            column = [_heading(heading), *map(item, group)]
            column += [Content()] * (max(len(g) for _, g in groups) + 1 - len(column))
            for (title, _), name in zip(groups[_COLUMNS:], below, strict=True):
                column += [_heading("" if number else title), item(name)]
            widest = max(cell.cell_length for cell in column) + _GAP
            columns.append([cell.truncate(widest, pad=True) for cell in column])
        rows = [Content().join(row) for row in zip(*columns, strict=True)]
        last = [Content.assemble(("1-9 ", "bold $primary"))]
        for label, actions in _LAST_ROW.items():
            bound = (action for action in actions if action in keys)
            last += [link(f"{keys[action]} ", "bold $primary", action) for action in bound]
            last.append(Content(f"{label}   "))
        self.show(Content("\n").join([*rows, Content().join(last)]))
        self.border_title = Content(f"After {settings.prefix}")
        self.border_subtitle = "again sends it on · esc closes"


def _heading(text: str) -> Content:
    return Content.styled(text, "bold $muted")


def _item(keys: Mapping[str, str], key_width: int, action: Action) -> Content:
    key = keys.get(action, "").rjust(key_width)
    return link(Content.assemble((f"{key} ", "bold $primary"), ACTIONS[action].label), "", action)
