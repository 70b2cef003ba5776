"""All that a window has of a team: snapshots to show, operations to call, and its panes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from panepal.agents.agent import RunningAgent
from panepal.agents.supervisor import Supervisor
from panepal.calls.callers import Caller
from panepal.config.consent import ConsentNeeded, give_consent
from panepal.errors import BadInput
from panepal.ipc.operation import P, R, TeamOperation
from panepal.team.team import Team, TeamListener, TeamSession
from panepal.terminal import InputEvent, Key, Paste
from panepal.views.reading import view_of, window_view_of
from panepal.views.team_view import TeamView, WindowView


class PaneHandle:
    """Direct access to one pane, since keys and painting cannot wait for an operation.

    It belongs to one launch: after a restart the agent has a new handle and a new terminal.
    """

    def __init__(self, supervisor: Supervisor, agent: RunningAgent) -> None:
        self.terminal = agent.terminal
        self._supervisor = supervisor
        self._agent = agent

    def send(self, event: InputEvent) -> None:
        is_press = isinstance(event, Key) and not (event.released or event.is_modifier)
        if is_press or isinstance(event, Paste):
            self._supervisor.user_typed_to(self._agent)
        self._agent.send_input(event)

    def resize(self, cols: int, rows: int) -> None:
        self._agent.resize(cols, rows)

    def caught_up(self) -> bool:
        """Whether all the program's output so far is on the terminal."""
        return self._agent.pane.caught_up()


class _CachedSnapshot(NamedTuple):
    revision: int
    snapshot: WindowView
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
    def snapshot(self) -> WindowView:
        """A new one is taken only when the team has changed."""
        return self._current().snapshot

    @property
    def summary(self) -> TeamView:
        return view_of(self._team)

    @property
    def panes(self) -> Mapping[str, PaneHandle]:
        """The panes of exactly the agents and the shells in `snapshot`."""
        return self._current().panes

    @property
    def is_live(self) -> bool:
        """Whether it has a listener, and the team is not stopping."""
        return self._listener is not None and not self._team.changes.stopping.is_set()

    @property
    def is_last_used(self) -> bool:
        return self._team.listeners[-1:] == [self._listener]

    async def run(
        self, operation: TeamOperation[TeamSession, P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """An operation needs consent before it changes anything, so it can then be run again."""
        while True:
            try:
                return await operation(self._session, *args, **kwargs)
            except ConsentNeeded as needed:
                if not (self.ask_consent and await self.ask_consent(needed.file, needed.commands)):
                    raise BadInput(
                        f"You have not agreed to the commands in {needed.file}. "
                        "Allow them, or remove them."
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
        """Say whether the user is looking at this connection's window."""
        self._team.last_look.note(self, is_looking)

    def mark_used(self) -> bool:
        """Make this the connection that was used last. Returns whether another one was."""
        if not (listener := self._listener) or self.is_last_used:
            return False
        self._team.listeners.remove(listener)
        self._team.listeners.append(listener)
        return True

    async def wait_for_stop(self) -> None:
        await self._team.changes.stopping.wait()

    def _current(self) -> _CachedSnapshot:
        team = self._team
        if not self._cached or self._cached.revision != team.changes.revision:
            running = {**team.agents, **team.agents.shells.panes}
            panes = {name: PaneHandle(team.supervisor, agent) for name, agent in running.items()}
            self._cached = _CachedSnapshot(team.changes.revision, window_view_of(team), panes)
        return self._cached
