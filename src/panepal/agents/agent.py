"""One launch of one agent: its pane, and the delivery of its mail."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Protocol, Self

import msgspec

from panepal.agents import entry_points
from panepal.agents.delivery import Delivery
from panepal.agents.hook_mail import ReservedFiles
from panepal.agents.hook_receiver import HookReceiver
from panepal.agents.interface import AgentState
from panepal.agents.kept import Kept
from panepal.agents.pty.keeper_link import KeeperLink, KeptPane
from panepal.agents.pty.pane import Pane
from panepal.agents.pty.program import Program
from panepal.agents.record import AgentRecord
from panepal.agents.turns.steering import Effect
from panepal.harness import (
    Harness,
    Launch,
    LaunchRequest,
    PaneState,
    note_tools,
    prepare_launch,
    shared_services,
)
from panepal.harness.turn_events import TurnEvent
from panepal.ipc.address import TeamAddress
from panepal.mail.model.briefing import Duty, briefing
from panepal.pane_mark import PANE_MARK, Kind, PaneOwner, new_mark
from panepal.paths import tools_sign
from panepal.terminal import Focus, InputEvent, Key, Mouse, Terminal, capture_in_parts, encode
from panepal.text import one_line

_PRINT_AND_FAIL = ("/bin/sh", "-c", 'printf %s "$1"; exit 1', "sh")
_SHOW_AND_RUN = 'printf "setup: %s\\n" "$1"; cd "$2" && exec /bin/sh -c "$1"'


class AgentListener(Protocol):
    def agent_drew(self, agent: "RunningAgent") -> None: ...
    def agent_was_reminded(self, name: str, ids: Sequence[str]) -> None: ...
    def turn_had_effect(self, agent: "RunningAgent", effect: Effect) -> None: ...
    def model_replied(
        self, agent: "RunningAgent", reply: TurnEvent, earlier: TurnEvent | None
    ) -> None: ...
    def changed(self) -> None: ...
    def remember(self, agent: "RunningAgent") -> None: ...


@dataclass(frozen=True)
class PaneContext:
    """What all of a team's panes are made with."""

    address: TeamAddress
    keeper: KeeperLink
    listener: AgentListener
    new_terminal: Callable[[int, int], Terminal]


@dataclass(frozen=True)
class LaunchFacts:
    """What the next host needs to know of a launch. It is never on disk, as it may hold secrets."""

    kind: str
    record: AgentRecord
    environ: dict[str, str]
    started_at: float
    skips_permissions: bool = False
    command_files: tuple[str, ...] = ()
    start_error: str | None = None

    @classmethod
    def of(cls, pane: KeptPane) -> "LaunchFacts":
        return msgspec.convert(pane.notes["facts"].value, cls)


def state_folder_of(address: TeamAddress, record: AgentRecord) -> Path:
    return address.folder / "agents" / record.name / record.harness


def launch_for(
    address: TeamAddress,
    record: AgentRecord,
    harness: Harness,
    others: Sequence[str],
    environ: Mapping[str, str],
    *,
    resume: bool,
    duty: Duty | None,
) -> Launch:
    has_hooks = bool(harness.turns.hooks)
    identity = ("--home", str(address.home), "--channel", address.channel, "--as", record.name)
    options = ["--pane", "--project", record.folder]
    if has_hooks:
        options.append("--has-hooks")
    if duty:
        options.append(f"--duty={duty}")
    if record.role:
        options.append(f"--role={record.role}")
    request = LaunchRequest(
        home=address.home,
        channel=address.channel,
        name=record.name,
        folder=Path(record.folder),
        state_folder=state_folder_of(address, record),
        mcp_command=(*entry_points.panepal_command(address), "mcp", *identity, *options),
        briefing=briefing(
            record.name, address.channel, others, record.role, has_hooks=has_hooks, duty=duty
        ),
        extra_args=tuple(record.args),
        yolo=record.yolo,
        resume=resume,
        environ=environ,
        hook_command=entry_points.hook_command(address, record.name),
        model=record.model,
    )
    entry_points.point_at_this_installation(address)
    tools_sign(address.home, address.channel, record.name).unlink(missing_ok=True)
    return prepare_launch(harness, request)


class RunningAgent:
    KIND: ClassVar[str] = "agent"

    delivery: Kept[Delivery]
    hooks: Kept[HookReceiver]
    state_since: Kept[float]
    _noted_state: Kept[PaneState]

    def __init__(
        self, context: PaneContext, facts: LaunchFacts, harness: Harness, kept: KeptPane
    ) -> None:
        """For a program that is running, whichever host has started it."""
        address = context.address
        listener = context.listener
        record = facts.record
        self.name = record.name
        self.record = record
        self.harness = harness
        self.terminal = context.new_terminal(*record.size)
        self.environ: Mapping[str, str] = facts.environ
        """The environment of the command that started it, which a restart uses again."""
        self.skips_permissions = facts.skips_permissions
        """True with `--yolo`, and also when the user passed the harness's own flag."""
        self._listener = listener
        self._home = address.home
        self._closing = False
        self._noted_tools_missing: bool | None = None
        self.start_error = facts.start_error
        self.started_at = self.state_since = facts.started_at
        self._noted_state = PaneState.STARTING
        self._next_output = asyncio.Event()
        self.pane = Pane(Program(context.keeper, kept), self.terminal, self._drew, self._exited)
        record.mark = kept.mark
        remember = partial(listener.remember, self)
        has_tools = tools_sign(address.home, address.channel, record.name).exists
        self.delivery = Delivery(
            self.name,
            address.channel,
            harness,
            self.pane,
            self._delivery_changed,
            has_tools,
            partial(listener.agent_was_reminded, self.name),
            partial(listener.turn_had_effect, self),
            facts.command_files,
            remember,
        )
        self.hooks = HookReceiver(
            harness.turns,
            self.delivery,
            ReservedFiles(self.name, Path(record.folder)),
            partial(listener.model_replied, self),
            remember,
            listener.changed,
        )

    @classmethod
    def start(
        cls,
        context: PaneContext,
        record: AgentRecord,
        harness: Harness,
        launch: Launch,
        environ: Mapping[str, str],
        start_error: str | None = None,
    ) -> Self:
        skips = harness.skips_permissions(launch.argv)
        kind: Kind = "person" if harness.for_person else "yolo" if skips else "agent"
        mark = new_mark(PaneOwner(kind, context.address.channel, cls.mail_name(record)))
        facts = LaunchFacts(
            cls.KIND, record, dict(environ), time.time(), skips, launch.command_files, start_error
        )
        # The agent's own folder may be what is missing.
        folder = Path("/" if start_error else record.folder)
        cols, rows = record.size
        env = launch.env | {PANE_MARK: mark}
        plain = msgspec.to_builtins(facts)
        kept = context.keeper.start(launch.argv, env, folder, (cols, rows), plain)
        return cls(context, facts, harness, kept)

    @staticmethod
    def mail_name(record: AgentRecord) -> str:
        """The name under which its processes send mail."""
        return record.name

    @property
    def state(self) -> PaneState:
        return self.delivery.state

    @property
    def work_state(self) -> AgentState:
        turn = self.delivery.turn
        trouble = None
        is_at_limit = False
        if self.ending:
            trouble = f"{self.name} {self.ending}"
        elif turn and turn.failure and self.delivery.is_blocked:
            trouble = f"{self.name} has stopped on {turn.failure.summary}"
            is_at_limit = turn.failure.kind == "limit"
        return AgentState(
            self.delivery.has_turn_running,
            turn.started_at if turn else 0,
            trouble,
            is_at_limit=is_at_limit,
            was_cut_off=turn is not None and turn.was_cut_off,
            owes_an_answer=bool(self.delivery.unanswered),
        )

    @property
    def ending(self) -> str | None:
        """How the program ended by itself, in words."""
        status = self.pane.program.exit_status
        if status is None or self._closing:
            return None
        if status >= 0:
            return f"exited with status {status}"
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"

    def send_input(self, event: InputEvent) -> None:
        """Pass on what the user did, in the encoding that the program asked for."""
        if not (data := encode(event, self.terminal)):
            return
        idle = (
            isinstance(event, Focus)
            or (isinstance(event, Key) and (event.released or event.is_modifier))
            or (isinstance(event, Mouse) and event.action == "move")
        )
        self.delivery.user_typed(data, counts=not idle)
        if not idle:  # A command such as /compact can use tokens with no hook and no visible turn.
            self.hooks.follow()
        if isinstance(event, Key) and event.name == "ctrl+z":
            self.pane.undo_suspend()

    def capture(self, *, ansi: bool, history: bool) -> AsyncIterator[str]:
        """The scrollback may be huge, so a copy of it is read off the loop, a part at a time."""
        parts = capture_in_parts(self.terminal.snapshot(), ansi=ansi, history=history)

        async def read() -> AsyncIterator[str]:
            while (part := await asyncio.to_thread(next, parts, None)) is not None:
                yield part

        return read()

    async def next_output(self) -> None:
        await self._next_output.wait()

    def resize(self, cols: int, rows: int) -> None:
        self.record.size = [cols, rows]
        self.pane.resize(cols, rows)

    async def close(self) -> list[str]:
        """Returns the processes that could not be ended, each as "pid 12 (node)"."""
        if self._closing:
            return []
        self._closing = True
        self.hooks.close()
        self.delivery.close()
        left = await self.pane.close(await asyncio.to_thread(shared_services, self._home))
        if not left:  # Otherwise the mark stays, so that the next clean-up tries again.
            self.record.mark = None
        return left

    def _delivery_changed(self) -> None:
        self._note_state()
        missing = self.delivery.lacks_tools
        is_known = missing or not self.delivery.awaits_tools
        if is_known and missing != self._noted_tools_missing:
            self._noted_tools_missing = missing
            # The note is only for `doctor`, which reports an unwritable home by itself.
            with suppress(OSError):
                note_tools(self._home, self.harness, missing=missing)
        if self.delivery.has_turn_running:
            self.hooks.follow()
        self._listener.changed()

    def _note_state(self) -> None:
        if self._noted_state is not self.state:
            self._noted_state = self.state
            self.state_since = time.time()

    def _drew(self) -> None:
        self.delivery.output_seen()
        self._listener.agent_drew(self)
        self._next_output.set()
        self._next_output.clear()

    def _exited(self) -> None:
        if not self._closing:
            self.delivery.exited()
            self._note_state()
            self._listener.changed()


class FailedAgent(RunningAgent):
    """The pane of an agent that could not start. It shows why, and can be restarted or removed."""

    KIND = "failed"

    @classmethod
    def showing(
        cls, context: PaneContext, record: AgentRecord, reason: str, environ: Mapping[str, str]
    ) -> Self:
        launch = Launch([*_PRINT_AND_FAIL, one_line(reason)], {})
        return cls.start(context, record, bare_harness(record.harness), launch, environ, reason)

    @property
    def ending(self) -> str:
        return "could not start"


def bare_harness(name: str, title: str | None = None) -> Harness:
    """For a pane that is never woken, and has no harness file."""
    return Harness(name, title or name, ("/bin/sh",), Path("/bin/sh"))


def setup_harness(name: str, command: str, folder: Path) -> Harness:
    """`folder` is the worktree's root, since the agent may be started below that."""
    words = ("/bin/sh", "-c", _SHOW_AND_RUN, "sh", command, str(folder))
    return replace(bare_harness(name, SetupAgent.TITLE), command=words)


class SetupAgent(RunningAgent):
    """The pane of an agent while the project's setup command runs in its place."""

    KIND = "setup"
    TITLE: ClassVar[str] = "Setup"

    @property
    def work_state(self) -> AgentState:
        status = self.pane.program.exit_status
        if status is None or self._closing:
            return AgentState(setup="running")
        return AgentState(setup="failed" if status else "passed")

    @property
    def ending(self) -> str | None:
        """A setup that succeeds gives way to the agent, and needs nobody."""
        return f"has a setup that {super().ending}" if self.work_state.setup == "failed" else None
