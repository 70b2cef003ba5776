"""The bottom line: the way into the menu, and whatever the person should know just now."""

from collections.abc import Sequence
from pathlib import Path

from textual.content import Content

from panepal.config.keys import Action
from panepal.text import one_line
from panepal.views.team_view import TeamNeed, WindowView
from panepal.window.commands import ToggleMenu
from panepal.window.links import LinkLabel, link
from panepal.window.spending import spending_labels

_NARROWEST_SUMMARY = 20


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
            text = f" ‖ PAUSED · {keys_for(team, Action.PAUSE)} goes on "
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
