"""The pane of an agent that could not start. It shows why, and can be restarted or removed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from panepal.harness import Harness, Launch
from panepal.host.address import Address
from panepal.host.member import Member, MemberListener
from panepal.host.record import Seat
from panepal.terminal import Terminal
from panepal.text import one_line

_EXIT_AT_ONCE = ("/bin/sh", "-c", "exit 1")


class FailedMember(Member):
    def __init__(
        self,
        seat: Seat,
        reason: str,
        environ: Mapping[str, str],
        terminal: Terminal,
        address: Address,
        listener: MemberListener,
    ) -> None:
        self.reason = reason
        terminal.feed(one_line(reason).encode(errors="replace"))
        # The agent's own folder or harness file may be what is missing.
        harness = Harness(seat.harness, seat.harness, _EXIT_AT_ONCE, Path(_EXIT_AT_ONCE[0]))
        launch, anywhere = Launch(list(_EXIT_AT_ONCE), {}), replace(seat, folder="/")
        super().__init__(anywhere, harness, launch, environ, terminal, address, listener)
        self.seat = seat

    @property
    def ending(self) -> str:
        return "could not start"
