"""All that a window has of a team: snapshots to show, operations to call, and its panes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from panepal.agents.pane_handle import PaneHandle
from panepal.calls.callers import Caller
from panepal.config.consent import ConsentNeeded, give_consent
from panepal.errors import BadInput
from panepal.team.operations.session import P, R, TeamOperation, TeamSession
from panepal.team.team import Team, TeamListener
from panepal.views.summarising import summarise
from panepal.views.summary import TeamSummary
from panepal.views.team_view import TeamSnapshot, take_snapshot


class _CachedSnapshot(NamedTuple):
    revision: int
    snapshot: TeamSnapshot
    panes: Mapping[str, PaneHandle]


class TeamConnection:
    def __init__(self, team: Team, caller: Caller) -> None:
        self.mail = team.mail.acting_as(caller)
        self.ask_consent: Callable[[Path, Sequence[str]], Awaitable[bool]] | None = None
        self._team = team
        self._session = TeamSession(team, caller)
        self._listener: TeamListener | None = None
        self._cached: _CachedSnapshot | None = None

    @property
    def snapshot(self) -> TeamSnapshot:
        """A new one is taken only when the team has changed."""
        return self._current().snapshot

    @property
    def summary(self) -> TeamSummary:
        return summarise(self._team)

    @property
    def panes(self) -> Mapping[str, PaneHandle]:
        """The panes of exactly the agents and the shells in `snapshot`."""
        return self._current().panes

    @property
    def is_live(self) -> bool:
        """Whether it has a listener, and the team is not stopping."""
        return self._listener is not None and not self._team.stopping.is_set()

    @property
    def is_last_used(self) -> bool:
        return self._team.listeners[-1:] == [self._listener]

    async def run(self, operation: TeamOperation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """An operation needs consent before it changes anything, so it can then be run again."""
        while True:
            try:
                return await operation(self._session, *args, **kwargs)
            except ConsentNeeded as needed:
                if not (self.ask_consent and await self.ask_consent(needed.file, needed.commands)):
                    raise BadInput(
                        f"You have not agreed to the commands in {needed.file}. "
                        "Allow them, or take them out."
                    ) from needed
                home = self._team.address.home
                await asyncio.to_thread(give_consent, home, needed.file, needed.commands)
            finally:
                self._cached = None

    def listen(self, listener: TeamListener) -> None:
        self._listener = listener
        self._team.listeners.append(listener)

    def stop_listening(self) -> None:
        if self._listener:
            self._team.listeners.remove(self._listener)
            self._listener = None
            self.note_look(False)

    def note_look(self, is_looking: bool) -> None:
        """Say whether the person is looking at this connection's window."""
        self._team.last_look.note(self, is_looking)

    def mark_used(self) -> bool:
        """Make this the connection that was used last. Returns whether another one was."""
        if not (listener := self._listener) or self.is_last_used:
            return False
        self._team.listeners.remove(listener)
        self._team.listeners.append(listener)
        return True

    async def wait_for_stop(self) -> None:
        await self._team.stopping.wait()

    def _current(self) -> _CachedSnapshot:
        team = self._team
        if not self._cached or self._cached.revision != team.revision:
            running = {**team.agents, **team.shells.panes}
            panes = {name: PaneHandle(team, agent) for name, agent in running.items()}
            self._cached = _CachedSnapshot(team.revision, take_snapshot(team), panes)
        return self._cached
