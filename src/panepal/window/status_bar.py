"""The bottom line: the way into the menu, and whatever the person should know just now."""

from pathlib import Path

from textual.content import Content

from panepal.host.team.team import Team
from panepal.text import one_line
from panepal.window.links import Links, link


def keys_for(team: Team, action: str) -> str:
    key = team.settings.keys.get(action)
    return f"{team.settings.prefix} {key}" if key else "the palette"


def team_label(team: Team) -> str:
    """The project folder's own name, and the channel's if that is spelt differently."""
    folder, channel = one_line(Path(team.record.project).name, 40), team.address.channel
    return channel if folder in ("", channel) else f"{folder} ({channel})"


class StatusBar(Links):
    def tell(self, team: Team, note: str | None) -> None:
        width, needs = self.app.size.width, team.needs
        left = [link(f" {team.settings.prefix} menu ", "bold $background on $primary", "menu")]
        if team.monitor.overview.pause:
            text = f" ‖ PAUSED · {keys_for(team, 'pause')} goes on "
            left.append(link(text, "bold $background on $warning", "pause"))
        if needs:
            verb = "needs" if len(needs) == 1 else "need"
            text = f" ▲ {len(needs)} {verb} you · {keys_for(team, 'next')} "
            left.append(link(text, "bold $background on $accent", "next"))
        if note:  # A note may need the whole line.
            left = left if len(note) + sum(map(len, left)) + 4 < width else []
            middle = Content.styled(one_line(note), "bold")
        else:
            middle = self._news(team)
        line = Content(" ").join([*left, middle])
        right = Content.styled(f"{team_label(team)} ", "$muted")
        gap = width - line.cell_length - right.cell_length
        self.show(*([line, " " * gap, right] if gap > 1 else [line.truncate(width, ellipsis=True)]))

    @staticmethod
    def _news(team: Team) -> Content:
        if warning := team.monitor.warning:
            return Content.styled(one_line(warning), "bold $error")
        if needs := team.needs:
            return link(one_line(needs[0].text), "", "next")
        if team.monitor.play_runner:
            return Content(one_line(team.monitor.play_runner.status))
        hints = (("write", "write"), ("pause", "pause"), ("help", "help"))
        shown = hints[:1] if team.monitor.overview.pause else hints
        return Content("  ").join(
            link(Content.assemble((keys_for(team, action), "$muted"), f" {word}"), "", action)
            for action, word in shown
        )
