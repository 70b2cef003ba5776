"""The recap of what has happened since the user last looked."""

import asyncio
import time
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from panepal.config.keys import Action
from panepal.ipc.address import TeamAddress
from panepal.views.recap import Recap, read_recap
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.dialogs.base import Dialog
from panepal.window.status_bar import keys_for

_LOOKS = {"Trouble": "$error", "Blocked": "$warning"}
_LONG_ABSENCE = 10 * 60


class RecapDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close")]

    def __init__(self, recap: Recap) -> None:
        super().__init__()
        self._recap = recap

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box") as box:
            box.border_title = Content(f"Recap of {self._recap.title}")
            box.border_subtitle = "↑ ↓ scroll · esc close"
            for heading, lines in self._recap.sections:
                look = f"bold {_LOOKS.get(heading, '$primary')}"
                yield Static(Content.styled(heading, look), classes="section")
                yield Static(Content("\n".join(lines)), classes="lines")
            if not self._recap.sections:
                yield Static("Nothing to report.")


class RecapActions(WindowPart):
    def __init__(self, navigation: Navigation) -> None:
        super().__init__(navigation)
        team = self._team.summary  # It does not count this window yet.
        away = time.time() - (team.looked_at or time.time())
        self._was_away = bool(team.agents) and not team.is_looked_at and away >= _LONG_ABSENCE

    def show_recap(self) -> None:
        self._services.dialogs.await_and_open(self._read(), RecapDialog)

    def offer_after_absence(self, *, may_interrupt: bool) -> None:
        """Call this once the window has handled the keys that were typed ahead."""

        async def offer() -> None:
            recap = await self._read()
            with self._services.error_boundary():
                if recap.sections and self._team.is_live:
                    self._offer(recap, may_interrupt)

        if self._was_away:
            self._services.tasks.start(offer())

    def _offer(self, recap: Recap, may_interrupt: bool) -> None:
        """A dialog that opens while the user types would take keys meant for a pane."""
        services = self._services
        if may_interrupt and not (self._focus.typing.is_recent or services.dialogs.is_open):
            services.dialogs.open(RecapDialog(recap))
        elif not services.note.text:
            keys = keys_for(services.team.snapshot, Action.RECAP)
            services.note.show(f"Press {keys} for a recap of {recap.title}.")

    async def _read(self) -> Recap:
        team = self._services.team
        address = TeamAddress(team.snapshot.home, team.snapshot.channel)
        return await asyncio.to_thread(read_recap, address, team.summary, None)
