"""Records a harness's screens in each state, and checks its rules against them."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panepal.agents.agent import launch_for
from panepal.agents.delivery import view_of
from panepal.agents.pty.keeper_link import KeeperLink
from panepal.agents.pty.pane import Pane
from panepal.agents.pty.program import Program
from panepal.agents.record import AgentRecord
from panepal.cli.output import print_json, warn
from panepal.cli.team.outer_terminal import OuterTerminal, write_all
from panepal.cli.team.relay import has_terminal
from panepal.config import load_settings
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.harness import Harness, Launch, ScreenView, shared_services
from panepal.harness.catalog import installed_version
from panepal.harness.recording import (
    RecordedScreen,
    Recording,
    Shows,
    Verdict,
    judge,
    load_recording,
    masked,
)
from panepal.ipc.address import TeamAddress
from panepal.pane_mark import PANE_MARK, PaneOwner, new_mark
from panepal.paths import write_private_file
from panepal.terminal import InputDecoder, InputEvent, Key, Terminal, encode, paint
from panepal.text import one_line, visible

_DRAFT = "fix the parser"
_STEPS = {
    Shows.EMPTY_BOX: "Answer any startup questions, until the input box is empty and waiting.",
    Shows.DRAFT: f"Type '{_DRAFT}', but do not send it.",
    Shows.BUSY: "Clear the box, and send a long task. Save while it works.",
    Shows.DIALOG: "Make it ask for permission, or open one of its menus.",
    Shows.SHELL_MODE: "Close that, and enter its shell mode, often '!'. Skip if it has none.",
}
_OWN_ROWS = 2
_VERSION_WITHIN = 10
_REST_OF_SEQUENCE_WITHIN = 0.05
_FRAME_SECONDS = 0.02


def check(harness: Harness, path: Path, as_json: bool) -> int:
    if not path.exists():
        raise NotFound(f"{path} does not exist. Run 'panepal harness record {harness.name}'.")
    screens = load_recording(path).screens
    verdicts = {label: judge(harness, screen) for label, screen in screens.items()}
    if as_json:
        print_json([_to_json(label, verdict) for label, verdict in verdicts.items()])
    else:
        for label, verdict in verdicts.items():
            print(_line(label, verdict))
            if verdict.fault:
                print(f"{numbered(screens[label].view)}\n")
    shown = {screen.shows for screen in screens.values()}
    if missing := [shows for shows in Shows if shows not in shown]:
        warn(f"Not recorded, so not checked: {', '.join(missing)}.")
    if faults := sum(verdict.fault is not None for verdict in verdicts.values()):
        warn(f"{faults} of {len(verdicts)} screens were misread. The rules are in {harness.path}.")
    return 1 if faults else 0


def numbered(view: ScreenView) -> str:
    """The screen as the patterns see it, with its title, status report and cursor."""
    rows = [
        f"  {number + 1:>3}{'>' if number == view.cursor_row else ' '}|{visible(row)}"
        for number, row in enumerate(view.text.split("\n"))
    ]
    cursor = "hidden" if view.cursor_row is None else f"in row {view.cursor_row + 1}"
    facts = f"title {view.title!r}, status report {view.report or 'none'}, cursor {cursor}"
    return "\n".join([f"       {one_line(facts)}", *rows])


def _line(label: str, verdict: Verdict) -> str:
    if not verdict.fault:
        return one_line(f"ok     {label}: by {verdict.reading.rule!r}")
    harm = " A notice would be typed into this screen." if verdict.is_harmful else ""
    return one_line(f"FAILED {label}: {verdict.fault}{harm}")


def _to_json(label: str, verdict: Verdict) -> dict[str, object]:
    reading = verdict.reading
    return {
        "screen": label,
        "ok": verdict.fault is None,
        "state": reading.state,
        "rule": reading.rule,
        "box": reading.typed,
        "fault": verdict.fault,
        "harmful": verdict.is_harmful,
    }


def record(home: Path, harness: Harness, args: Sequence[str], path: Path) -> int:
    if not has_terminal():
        raise BadInput("Recording needs a terminal. Run this command in one.")
    # The project's config is ignored, since nobody has approved its commands.
    settings = load_settings(home, home, {"hooks": False})
    harness = settings.applied_to(harness)
    with tempfile.TemporaryDirectory(prefix="panepal-") as scratch:
        agent = AgentRecord(harness.name, harness.name, os.getcwd(), args=list(args))
        address = TeamAddress(Path(scratch), "recording")
        launch = launch_for(address, agent, harness, [], os.environ, resume=False, duty=None)
        launch.env[PANE_MARK] = new_mark(PaneOwner("agent", address.channel, agent.name))
        screens = asyncio.run(_Session(settings.prefix).run(launch, home))
    if not screens:
        raise PanepalError(f"No screen was saved, so {path} is unchanged.")
    for label, screen in screens.items():
        print(f"{label}\n{numbered(screen.view)}\n")
    version = None
    with suppress(PanepalError):
        version = installed_version(harness, launch.argv[0], _VERSION_WITHIN)
    write_private_file(path, Recording(version or "unknown", screens).encode())
    warn(f"Saved these screens to {path} (version {version or 'unknown'}).")
    warn("Read it before you share it: only your home folder is masked.")
    warn(f"Now run: panepal harness check {harness.name}")
    return 0


class _Session:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._after_prefix = False
        self._outer = OuterTerminal()
        self._decoder = InputDecoder()
        self._terminal = Terminal(*self._pane_size)
        self._steps = list(_STEPS)
        self._screens: dict[str, RecordedScreen] = {}
        self._ended = asyncio.Event()
        self._is_frame_due = False

    async def run(self, launch: Launch, home: Path) -> dict[str, RecordedScreen]:
        loop = asyncio.get_running_loop()
        end = self._ended.set
        keeper = KeeperLink()
        started = keeper.start(launch.argv, launch.env, Path.cwd(), self._pane_size)
        self._pane = Pane(Program(keeper, started), self._terminal, self._draw_soon, end)
        self._outer.enter()
        try:
            loop.add_reader(0, self._read)
            loop.add_signal_handler(signal.SIGWINCH, lambda: self._pane.resize(*self._pane_size))
            for number in (signal.SIGHUP, signal.SIGTERM):
                loop.add_signal_handler(number, end)
            self._draw()
            await self._ended.wait()
        finally:
            self._ended.set()
            loop.remove_reader(0)
            self._outer.leave()
            status = self._pane.program.exit_status
            await self._pane.close(shared_services(home))
            await keeper.close()
        if status is not None:
            warn(f"The harness exited with status {status}: {view_of(self._terminal).text[-300:]}")
        return self._screens

    @property
    def _pane_size(self) -> tuple[int, int]:
        cols, rows = self._outer.size
        return cols, max(rows - _OWN_ROWS, 1)

    def _read(self) -> None:
        try:
            data = os.read(0, 1 << 16)
        except OSError:
            data = b""
        if not data:
            self._ended.set()
        self._handle(self._decoder.feed(data))
        if self._decoder.pending:
            asyncio.get_running_loop().call_later(
                _REST_OF_SEQUENCE_WITHIN, lambda: self._handle(self._decoder.flush(force=False))
            )

    def _handle(self, events: Sequence[InputEvent]) -> None:
        for event in events:
            if isinstance(event, Key) and not (event.released or event.is_modifier):
                was_after_prefix = self._after_prefix
                self._after_prefix = event.name == self._prefix and not was_after_prefix
                if self._after_prefix or (was_after_prefix and event.name != self._prefix):
                    self._run_command(event.name if was_after_prefix else "")
                    continue
            self._pane.write(encode(event, self._terminal))

    def _run_command(self, key: str) -> None:
        if key == "s" and self._steps:
            shows = self._steps[0]
            view = masked(view_of(self._terminal), str(Path.home()))
            typed = _DRAFT if shows is Shows.DRAFT and _DRAFT in view.text else None
            self._screens[shows] = RecordedScreen(view, shows, typed)
        if key in ("s", "n"):
            del self._steps[:1]
        if key == "q" or not self._steps:
            self._ended.set()
        self._draw_soon()

    def _draw_soon(self) -> None:
        if not self._is_frame_due:
            self._is_frame_due = True
            asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw)

    def _draw(self) -> None:
        terminal = self._terminal
        self._is_frame_due = False
        if self._ended.is_set():
            return
        step = f"{len(_STEPS) - len(self._steps) + 1} of {len(_STEPS)}, {self._steps[0]}"
        keys = "Now press" if self._after_prefix else f"Press {self._prefix} and then"
        notes = (f"{step}: {keys} s to save, n to skip, q to quit.", _STEPS[self._steps[0]])
        rows = [paint(terminal, terminal.top + y, terminal.palette) for y in range(terminal.rows)]
        rows += [f"\x1b[7m{note[: terminal.cols].ljust(terminal.cols)}\x1b[m" for note in notes]
        frame = "".join(f"\x1b[{y + 1}H{row}" for y, row in enumerate(rows))
        cursor = terminal.cursor_state
        caret = f"\x1b[{cursor.y + 1};{cursor.x + 1}H\x1b[?25h" if cursor.visible else ""
        write_all(f"\x1b[?2026h\x1b[?25l{frame}{caret}\x1b[?2026l".encode(errors="replace"))
