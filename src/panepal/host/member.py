"""One launch of one agent: its pane, and the delivery of its mail."""

import asyncio
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from panepal.harness import (
    Harness,
    Launch,
    LaunchRequest,
    PaneState,
    note_tools,
    prepare_launch,
    shared_services,
)
from panepal.host.address import Address
from panepal.host.client import PYTHON
from panepal.host.delivery import Delivery
from panepal.host.pane import Pane
from panepal.host.record import Seat
from panepal.mail import briefing
from panepal.paths import tools_sign
from panepal.terminal import Focus, InputEvent, Key, Mouse, Terminal, encode


class MemberListener(Protocol):
    def member_drew(self, member: "Member") -> None: ...
    def changed(self) -> None: ...


def launch_for(
    address: Address,
    seat: Seat,
    harness: Harness,
    others: Sequence[str],
    environ: Mapping[str, str],
    *,
    resume: bool,
) -> Launch:
    identity = ("--home", str(address.home), "--channel", address.channel, "--as", seat.name)
    place = ("--pane", "--project", seat.folder)
    role = (f"--role={seat.role}",) if seat.role else ()
    request = LaunchRequest(
        home=address.home,
        channel=address.channel,
        name=seat.name,
        folder=Path(seat.folder),
        state_folder=address.folder / "agents" / seat.name / harness.name,
        mcp_command=(*PYTHON, "panepal", "mcp", *identity, *place, *role),
        briefing=briefing(seat.name, address.channel, others, seat.role),
        extra_args=tuple(seat.args),
        yolo=seat.yolo,
        resume=resume,
        environ=environ,
    )
    tools_sign(address.home, address.channel, seat.name).unlink(missing_ok=True)
    return prepare_launch(harness, request)


class Member:
    def __init__(
        self,
        seat: Seat,
        harness: Harness,
        launch: Launch,
        environ: Mapping[str, str],
        terminal: Terminal,
        address: Address,
        listener: MemberListener,
        on_reminded: Callable[[Sequence[str]], None] | None = None,
    ) -> None:
        self.name = seat.name
        self.seat, self.harness, self.terminal = seat, harness, terminal
        self.environ = environ
        """The environment of the command that started it, which a restart uses again."""
        self._launch, self._listener = launch, listener
        self._home = address.home
        self._closing = False
        self._noted_tools_missing: bool | None = None
        self.pane = Pane(
            launch.argv, launch.env, Path(seat.folder), terminal, self._drew, self._exited
        )
        seat.mark = self.pane.program.mark
        has_tools = tools_sign(address.home, address.channel, seat.name).exists
        self.delivery = Delivery(
            self.name,
            address.channel,
            harness,
            self.pane,
            self._delivery_changed,
            has_tools,
            on_reminded,
        )

    @property
    def state(self) -> PaneState:
        return self.delivery.state

    @property
    def skips_permissions(self) -> bool:
        """True with `--yolo`, and also when the user passed the harness's own flag."""
        flag = self.harness.launch.yolo
        return bool(flag) and all(word in self._launch.argv for word in flag)

    @property
    def ending(self) -> str | None:
        """How the program ended by itself, in words."""
        status = self.pane.program.exit_status
        if status is None or self._closing:
            return None
        if status >= 0:
            return f"exited with status {status}"
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"

    def give(self, event: InputEvent) -> None:
        """Pass on what the person did, in the encoding that the program asked for."""
        if not (data := encode(event, self.terminal)):
            return
        idle = (
            isinstance(event, Focus)
            or (isinstance(event, Key) and (event.released or event.is_modifier))
            or (isinstance(event, Mouse) and event.action == "move")
        )
        self.delivery.person_typed(data, counts=not idle)
        if isinstance(event, Key) and event.name == "ctrl+z":
            self.pane.undo_suspend()

    def resize(self, cols: int, rows: int) -> None:
        self.seat.size = [cols, rows]
        self.pane.resize(cols, rows)

    async def close(self) -> list[str]:
        """Returns the processes that could not be ended, each as "pid 12 (node)"."""
        if self._closing:
            return []
        self._closing = True
        self.delivery.close()
        left = await self.pane.close(await asyncio.to_thread(shared_services, self._home))
        if not left:  # Otherwise the mark stays, so that the next clean-up tries again.
            self.seat.mark = None
        return left

    def _delivery_changed(self) -> None:
        missing = self.delivery.lacks_tools
        is_known = missing or not self.delivery.awaits_tools
        if is_known and missing != self._noted_tools_missing:
            self._noted_tools_missing = missing
            # The note is only for `doctor`, which reports an unwritable home by itself.
            with suppress(OSError):
                note_tools(self._home, self.harness, missing=missing)
        self._listener.changed()

    def _drew(self) -> None:
        self.delivery.output_seen()
        self._listener.member_drew(self)

    def _exited(self) -> None:
        if not self._closing:
            self.delivery.exited()
            self._listener.changed()
