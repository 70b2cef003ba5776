"""The status bar, and the menu that the prefix key opens above it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from textual.content import Content

from panepal.config import Settings
from panepal.config.keys import ACTION_GROUPS, ACTIONS, Action
from panepal.text import one_line
from panepal.views.team_view import TeamNeed, WindowView
from panepal.views.words import spending_labels
from panepal.window.commands import LinkLabel, ToggleMenu, link

_NARROWEST_SUMMARY = 20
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


def keys_for(team: WindowView, action: Action) -> str:
    key = team.settings.keys.get(action)
    return f"{team.settings.prefix} {key}" if key else "the palette"


def team_label(team: WindowView) -> str:
    """The project folder's own name, and the channel's if that is spelt differently."""
    folder = one_line(Path(team.project).name, 40)
    channel = team.channel
    return channel if folder in ("", channel) else f"{folder} ({channel})"


def need_text(one: TeamNeed, here: WindowView) -> str:
    return one.need.text if one.channel == here.channel else f"In {one.channel}: {one.need.text}"


class StatusBar(LinkLabel):
    def show_status(
        self,
        team: WindowView,
        needs: Sequence[TeamNeed],
        note: str | None,
        to_continue: str | None,
    ) -> None:
        """`to_continue` is the agent that the key for cut-off work would act on."""
        width = self.app.size.width
        left = [
            link(f" {team.settings.prefix} menu ", "bold $background on $primary", ToggleMenu())
        ]
        if team.mail.pause:
            text = f" ‖ PAUSED · {keys_for(team, Action.PAUSE)} resumes "
            left.append(link(text, "bold $background on $warning", Action.PAUSE))
        if needs:
            need = "needs" if len(needs) == 1 else "need"
            text = f" ▲ {len(needs)} {need} you · {keys_for(team, Action.NEXT)} "
            left.append(link(text, "bold $background on $accent", Action.NEXT))
        spent = spending_labels(team.usage, team.settings.budget)
        if note:  # A note may need the whole line.
            left = left if len(note) + sum(map(len, left)) + 4 < width else []
            middle = Content.styled(one_line(note), "bold")
        else:
            room = width - sum(part.cell_length + 1 for part in left)
            beside_spent = room - len(spent[-1]) - 3 if spent else room
            room = beside_spent if beside_spent >= _NARROWEST_SUMMARY else room
            summary = self._summary(team, needs, to_continue, room)
            middle = summary.truncate(max(room, 1), ellipsis=True)
        line = Content(" ").join([*left, middle])
        label = team_label(team)
        for text in [f"{spent[0]} · {label}", *spent] if spent else [label]:
            right = Content.styled(f"{text} ", "$muted")
            if (gap := width - line.cell_length - right.cell_length) > 1:
                self.show(line, " " * gap, right)
                return
        self.show(line.truncate(width, ellipsis=True))

    @staticmethod
    def _summary(
        team: WindowView, needs: Sequence[TeamNeed], to_continue: str | None, room: int
    ) -> Content:
        if warning := team.mail_warning:
            return Content.styled(one_line(warning), "bold $error")
        if needs:
            channel, first = needs[0]
            text = link(one_line(need_text(needs[0], team)), "", Action.NEXT)
            keys = link(f" · {keys_for(team, Action.CONTINUE)} continues", "bold", Action.CONTINUE)
            is_next = (channel, first.pane) == (team.channel, to_continue)
            can_continue = is_next and first.kind in ("failed", "cut_off")
            if can_continue and (rest := room - keys.cell_length) >= _NARROWEST_SUMMARY:
                return text.truncate(rest, ellipsis=True) + keys
            return text
        if team.play_status:
            return Content(one_line(team.play_status))
        hints = (Action.WRITE, Action.PAUSE, Action.HELP)
        shown = hints[:1] if team.mail.pause else hints
        return Content("  ").join(
            link(Content.assemble((keys_for(team, action), "$muted"), f" {action}"), "", action)
            for action in shown
        )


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
        self.border_subtitle = "press again to send it · esc close"


def _heading(text: str) -> Content:
    return Content.styled(text, "bold $muted")


def _item(keys: Mapping[str, str], key_width: int, action: Action) -> Content:
    key = keys.get(action, "").rjust(key_width)
    return link(Content.assemble((f"{key} ", "bold $primary"), ACTIONS[action].label), "", action)
