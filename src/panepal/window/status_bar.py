"""The status bar, and the menu that the prefix key opens above it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from textual.content import Content

from panepal.config import Settings
from panepal.config.keys import ACTIONS, Action
from panepal.text import counted, one_line
from panepal.views.team_view import TeamNeed, WindowView
from panepal.views.words import spending_labels
from panepal.window.commands import LinkLabel, ToggleMenu, key_links, link

_NARROWEST_SUMMARY = 20
_GLYPHS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_GAP = 3
# The palette and the help lead to the other actions.
_MENU = {
    "Tasks": (Action.ASSIGN, Action.NEXT, Action.CHANGES, Action.TASKS),
    "Agents": (Action.WRITE, Action.INTERRUPT, Action.SHELL, Action.ZOOM),
    "More": (Action.PALETTE, Action.HELP, Action.DETACH, Action.STOP),
}
_ARROWS = (Action.FOCUS_LEFT, Action.FOCUS_RIGHT, Action.FOCUS_UP, Action.FOCUS_DOWN)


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
        hints = [(Action.ASSIGN, "new task"), (Action.WRITE, "write")]
        if tasks := team.current_tasks:
            hints[1:1] = [(Action.CHANGES, "changes"), (Action.TASKS, counted(len(tasks), "task"))]
        links = [(keys_for(team, action), text, action) for action, text in hints]
        fitting = (key_links(*links[:count]) for count in range(len(links), 0, -1))
        return next((one for one in fitting if one.cell_length <= room), Content())


class Menu(LinkLabel):
    _listed: Settings | None = None

    def list_keys(self, settings: Settings) -> None:
        if settings == self._listed:
            return
        self._listed = settings
        keys = {action: _GLYPHS.get(key, key) for action, key in settings.keys.items()}
        columns = []
        for heading, group in _MENU.items():
            width = max(len(keys.get(action, "")) for action in group)
            column = [_heading(heading), *map(partial(_item, keys, width), group)]
            widest = max(cell.cell_length for cell in column) + _GAP
            columns.append([cell.truncate(widest, pad=True) for cell in column])
        rows = [Content().join(row) for row in zip(*columns, strict=True)]
        arrows = [link(f"{keys[one]} ", "bold $primary", one) for one in _ARROWS if one in keys]
        last = Content.assemble(("1-9 ", "bold $primary"), *arrows, "Go to another pane")
        self.show(Content("\n").join([*rows, last]))
        self.border_title = Content(f"After {settings.prefix}")
        self.border_subtitle = "press again to send it · esc close"


def _heading(text: str) -> Content:
    return Content.styled(text, "bold $muted")


def _item(keys: Mapping[str, str], key_width: int, action: Action) -> Content:
    key = keys.get(action, "").rjust(key_width)
    return link(Content.assemble((f"{key} ", "bold $primary"), ACTIONS[action].label), "", action)
