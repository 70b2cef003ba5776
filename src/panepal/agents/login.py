"""Keeps a team in touch with the user's newest login, which it usually outlives."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from panepal.agents.pty.keeper_link import KeeperLink
from panepal.ipc.address import TeamAddress
from panepal.pane_mark import PANE_MARK

_AGENT = "SSH_AUTH_SOCK"
# These are tmux's `update-environment`, and their counterparts for Wayland and systemd.
_OF_A_LOGIN = frozenset(
    {"DISPLAY", "KRB5CCNAME", "SSH_ASKPASS", "SSH_AGENT_PID", "SSH_CONNECTION", "WINDOWID"}
    | {"XAUTHORITY", "SSH_CLIENT", "SSH_TTY", "WAYLAND_DISPLAY", "XDG_SESSION_ID"}
)

log = logging.getLogger(__name__)


class Login:
    """A running program's variables cannot change, so panes reach the ssh agent by a symlink."""

    def __init__(self, address: TeamAddress, keeper: KeeperLink) -> None:
        self._keeper = keeper
        self._link = address.socket.with_suffix(".ssh")
        self._agent: Path | None = None
        self._variables: dict[str, str] | None = None

    def note(self, environ: Mapping[str, str]) -> None:
        """The user has come with this environment."""
        if PANE_MARK in environ and self._variables is not None:
            return  # A pane has the variables of the login that started it, which may be old.
        self._variables = {name: environ[name] for name in _OF_A_LOGIN if name in environ}
        agent = Path(environ.get(_AGENT, ""))
        if agent.parent == self._link.parent:  # Another team's link goes when that team stops.
            agent = Path(os.path.realpath(agent))
        if agent.is_absolute() and agent != self._link:
            self._agent = agent
            self.keep_link()
        self._keeper.keep("login", (self._variables, self._agent and str(self._agent)))

    def take_over(self) -> None:
        """Go on with the login that the last host knew."""
        if known := self._keeper.note("login").value:
            self._variables, agent = known
            self._agent = Path(agent) if agent else None

    def for_pane(self, environ: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in environ.items() if name not in _OF_A_LOGIN}
        link = {_AGENT: str(self._link)} if self._agent else {}
        return kept | (self._variables or {}) | link

    def keep_link(self) -> None:
        """Make the link, also after it has been cleared out of /tmp."""
        with suppress(OSError):
            if self._link.readlink() == self._agent:
                return
        if self._agent:
            draft = self._link.with_suffix(".new")
            try:
                draft.unlink(missing_ok=True)
                draft.symlink_to(self._agent)
                draft.replace(self._link)
            except OSError as error:
                log.warning("Cannot link %s to the ssh agent: %s", self._link, error)

    def close(self) -> None:
        self._agent = None
        self._link.unlink(missing_ok=True)
