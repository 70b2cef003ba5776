"""The bottom line: the way into the menu, and whatever the person should know just now."""

from textual.content import Content

from panepal.config.keys import Action
from panepal.host.team.snapshot import TeamSnapshot
from panepal.text import one_line
from panepal.window.commands import ToggleMenu
from panepal.window.links import LinkLabel, link


def keys_for(team: TeamSnapshot, action: Action) -> str:
    key = team.settings.keys.get(action)
    return f"{team.settings.prefix} {key}" if key else "the palette"


def team_label(team: TeamSnapshot) -> str:
    """The project folder's own name, and the channel's if that is spelt differently."""
    folder, channel = one_line(team.project.name, 40), team.channel
    return channel if folder in ("", channel) else f"{folder} ({channel})"


class StatusBar(LinkLabel):
    def show_status(self, team: TeamSnapshot, note: str | None) -> None:
        width, needs = self.app.size.width, team.needs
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
        if note:  # A note may need the whole line.
            left = left if len(note) + sum(map(len, left)) + 4 < width else []
            middle = Content.styled(one_line(note), "bold")
        else:
            middle = self._summary(team)
        line = Content(" ").join([*left, middle])
        right = Content.styled(f"{team_label(team)} ", "$muted")
        gap = width - line.cell_length - right.cell_length
        self.show(*([line, " " * gap, right] if gap > 1 else [line.truncate(width, ellipsis=True)]))

    @staticmethod
    def _summary(team: TeamSnapshot) -> Content:
        if warning := team.mail_warning:
            return Content.styled(one_line(warning), "bold $error")
        if needs := team.needs:
            return link(one_line(needs[0].text), "", Action.NEXT)
        if team.play_status:
            return Content(one_line(team.play_status))
        hints = (Action.WRITE, Action.PAUSE, Action.HELP)
        shown = hints[:1] if team.mail.pause else hints
        return Content("  ").join(
            link(Content.assemble((keys_for(team, action), "$muted"), f" {action}"), "", action)
            for action in shown
        )
