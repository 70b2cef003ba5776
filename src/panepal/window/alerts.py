"""Bells, desktop notifications, the terminal's title and the clipboard."""

import base64
import time
from collections.abc import Callable, Mapping, Sequence, Set

from panepal.ipc.protocol import Control
from panepal.terminal import Bell, Event, Notify
from panepal.text import one_line
from panepal.views.team_view import TeamNeed, WindowView
from panepal.window.status_bar import need_text, team_label


class Alerts:
    def __init__(
        self,
        team: WindowView,
        environ: Mapping[str, str],
        send: Callable[[bytes | Control], None],
    ) -> None:
        self._environ = environ
        self._send = send
        self._known_needs = {TeamNeed(team.channel, need) for need in team.needs}
        self._label = team_label(team)
        self._opened_at = time.time()
        self._title = ""
        self._pane_title = ""
        self._note: str | None = None

    def update(
        self, team: WindowView, needs: Sequence[TeamNeed], quiet: Set[str], note: str | None
    ) -> None:
        """Announce new needs, but not those of the `quiet` channels.

        `note` goes into the title, for a window that has no status bar.
        """
        new = [
            one
            for one in needs
            if one not in self._known_needs and one.channel not in quiet
            if one.channel == team.channel or one.need.since > self._opened_at
        ]
        self._known_needs = set(needs)
        self._label = team_label(team)
        self._note = note
        if new and team.settings.alert in ("bell", "both"):
            self._send(b"\a")
        if new and team.settings.alert in ("desktop", "both"):
            self._notify(need_text(new[0], team))
        self.set_pane_title(self._pane_title)

    def set_pane_title(self, pane_title: str) -> None:
        self._pane_title = pane_title
        count = f"({len(self._known_needs)}) " if self._known_needs else ""
        detail = one_line(self._note or pane_title, 80).strip()
        parts = (f"{count}panepal {self._label}", detail)
        if (title := " · ".join(filter(None, parts))) != self._title:
            self._title = title
            self._write(f"\x1b]2;{title}\x1b\\")

    def pass_on(self, name: str, events: Sequence[Event]) -> None:
        for event in dict.fromkeys(events):
            if isinstance(event, Bell):
                self._send(b"\a")
            elif isinstance(event, Notify):
                self._notify(f"{name}: {event.text}")

    def copy(self, text: str) -> None:
        self._send(b"\x1b]52;c;" + base64.b64encode(text.encode(errors="replace")) + b"\x1b\\")
        self._send({"copy": text})

    def _notify(self, text: str) -> None:
        """Terminals differ in which sequence they accept, and some would show two."""
        text = one_line(text, 200)
        term = self._environ.get("TERM", "")
        if "kitty" in term:
            self._write(f"\x1b]99;;panepal: {text}\x1b\\")
        elif term.startswith(("foot", "rxvt")) or "VTE_VERSION" in self._environ:
            self._write(f"\x1b]777;notify;panepal;{text}\x1b\\")
        else:
            self._write(f"\x1b]9;panepal: {text}\x1b\\")

    def _write(self, text: str) -> None:
        self._send(text.encode(errors="replace"))
