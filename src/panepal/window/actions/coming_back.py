"""The recap: when the person asks for it, and when they attach after a longer absence."""

import asyncio
import time

from panepal.config.keys import Action
from panepal.ipc.address import TeamAddress
from panepal.views.recap import Recap, read_recap
from panepal.window.dialogs.recap import RecapDialog
from panepal.window.focus import KeyFocus
from panepal.window.services import Services
from panepal.window.status_bar import keys_for

_LONGER_ABSENCE = 10 * 60


class ComingBack:
    def __init__(self, services: Services, focus: KeyFocus) -> None:
        self._services = services
        self._focus = focus
        team = services.team.summary  # This window does not count as a look yet.
        away = time.time() - (team.looked_at or time.time())
        self._was_away = bool(team.agents) and not team.is_looked_at and away >= _LONGER_ABSENCE

    def show_recap(self) -> None:
        self._services.dialogs.await_and_open(self._read(), RecapDialog)

    def greet(self, *, may_interrupt: bool) -> None:
        """Call this once the window has had what was typed ahead."""

        async def greet() -> None:
            recap = await self._read()
            with self._services.error_boundary():
                if recap.sections and self._services.team.is_live:
                    self._offer(recap, may_interrupt)

        if self._was_away:
            self._services.tasks.start(greet())

    def _offer(self, recap: Recap, may_interrupt: bool) -> None:
        """A dialog that opened under the person's hands would take keys meant for a pane."""
        services = self._services
        if may_interrupt and not (self._focus.typing.is_recent or services.dialogs.is_open):
            services.dialogs.open(RecapDialog(recap))
        elif not services.note.text:
            keys = keys_for(services.team.snapshot, Action.RECAP)
            services.note.show(f"{keys} has a recap of {recap.title}.")

    async def _read(self) -> Recap:
        team = self._services.team
        address = TeamAddress(team.snapshot.home, team.snapshot.channel)
        return await asyncio.to_thread(read_recap, address, team.summary, None)
