"""What the prefix key shows: everything that can follow it."""

from itertools import zip_longest

from textual.content import Content

from panepal.config import Settings
from panepal.config.keys import ACTION_GROUPS
from panepal.window.links import Links, link

_GLYPHS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_COLUMN = 26
_MOVES = (("focus_", "Focus"), ("border_", "Move a border"), ("sidebar_", "Sidebar width"))


class Menu(Links):
    def list_keys(self, settings: Settings) -> None:
        keys = {action: _GLYPHS.get(key, key) for action, key in settings.keys.items()}
        *listed, (_, moves) = ACTION_GROUPS.items()
        columns = [
            [
                Content.styled(heading, "bold $muted"),
                *(_item(keys.get(name, ""), one.label, name) for name, one in group.items()),
            ]
            for heading, group in listed
        ]
        rows = [
            Content().join(cell.truncate(_COLUMN, pad=True) for cell in row)
            for row in zip_longest(*columns, fillvalue=Content())
        ]
        last = [Content.assemble(("1-9 ", "bold $primary"))]
        for stem, label in _MOVES:
            named = (name for name in moves if name.startswith(stem) and name in keys)
            last += [link(f"{keys[name]} ", "bold $primary", name) for name in named]
            last.append(Content(f"{label}   "))
        self.show(Content("\n").join([*rows, Content().join(last)]))
        self.border_title = Content(f"After {settings.prefix}")
        self.border_subtitle = "again sends it on · esc closes"


def _item(key: str, label: str, action: str) -> Content:
    return link(Content.assemble((f"{key:<2} ", "bold $primary"), label), "", action)
