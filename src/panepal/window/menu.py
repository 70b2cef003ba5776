"""What the prefix key shows: everything that can follow it."""

from itertools import zip_longest

from textual.content import Content

from panepal.config import Settings
from panepal.config.keys import ACTION_GROUPS, Action
from panepal.window.links import LinkLabel, link

_GLYPHS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_COLUMN = 26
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
    def list_keys(self, settings: Settings) -> None:
        keys = {action: _GLYPHS.get(key, key) for action, key in settings.keys.items()}
        *listed, (_, of_tasks), _ = ACTION_GROUPS.items()  # The last two groups are rows.
        columns = [
            [
                Content.styled(heading, "bold $muted"),
                *(_item(keys.get(name, ""), one.label, name) for name, one in group.items()),
            ]
            for heading, group in listed
        ]
        tasks = [_item(keys.get(name, ""), one.label, name) for name, one in of_tasks.items()]
        heading = [Content.styled("Tasks", "bold $muted")]
        rows = [
            Content().join(cell.truncate(_COLUMN, pad=True) for cell in row)
            for row in (*zip_longest(*columns, fillvalue=Content()), heading, tasks)
        ]
        last = [Content.assemble(("1-9 ", "bold $primary"))]
        for label, actions in _LAST_ROW.items():
            bound = (action for action in actions if action in keys)
            last += [link(f"{keys[action]} ", "bold $primary", action) for action in bound]
            last.append(Content(f"{label}   "))
        self.show(Content("\n").join([*rows, Content().join(last)]))
        self.border_title = Content(f"After {settings.prefix}")
        self.border_subtitle = "again sends it on · esc closes"


def _item(key: str, label: str, action: Action) -> Content:
    return link(Content.assemble((f"{key:<2} ", "bold $primary"), label), "", action)
