"""A pane's screen for someone who is not at the terminal, and their answer to its dialog."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from typing import TYPE_CHECKING

from panepal.agents.changes import LONGEST_WAIT, Changes
from panepal.agents.operations import AgentSession
from panepal.calls.callers import Role
from panepal.errors import BadInput, PanepalError
from panepal.ipc.operation import operation

if TYPE_CHECKING:
    from panepal.agents.agent import RunningAgent
    from panepal.terminal import Terminal

# A program gets this long to show the effect of a key, before its dialog can be answered again.
_REDRAWS_WITHIN = 0.25
_FRAME_ENDS_WITHIN = 1.0
_BETWEEN_LOOKS = 0.1
_TALLEST_DIALOG = 500
_TOP_BORDER = re.compile(r" ?[╭┌]?─{9}")
_SPINNERS = re.compile(r"[\s·•\u2500-\u28ff\u23fa\u2b1d]")
_IN_BRACKETS = re.compile(r"\([^()]*\)")
_ELAPSED = re.compile(r"\b\d+(?:\.\d+)?[hms]\b")


@dataclass(frozen=True)
class ScreenRun:
    """The colours are 0xRRGGBB, as the team's theme has them."""

    text: str
    foreground: int
    background: int
    flags: int


@dataclass(frozen=True)
class Screen:
    version: str
    """It differs whenever anything else here does."""
    cols: int
    rows: tuple[tuple[ScreenRun, ...], ...]
    foreground: int
    background: int
    dialog: str | None
    """Names the dialog that is open, for `answer_dialog`."""
    shows_cursor: bool = False


@operation(Role.PERSON)
async def read_screen(
    session: AgentSession, name: str, seen: str | None = None, seconds: float = 0
) -> Screen:
    """A pane's screen. It waits for up to `seconds` while its version is the one that was seen."""
    screen = await _settled_screen(session.agents.find(name))
    with suppress(TimeoutError):
        async with asyncio.timeout(max(0, min(seconds, LONGEST_WAIT))):
            while screen.version == seen and not session.changes.stopping.is_set():
                await _next_change(session.changes, session.agents.find(name))
                await asyncio.sleep(_BETWEEN_LOOKS)
                screen = await _settled_screen(session.agents.find(name))
    return screen


@operation(Role.PERSON)
async def answer_dialog(
    session: AgentSession, name: str, dialog: str, key: str = "", text: str = ""
) -> None:
    """Press a key, or paste a line of text, but only while the pane still shows that dialog."""
    from panepal.terminal import Paste, parse_key
    from panepal.text import one_line

    event = Paste(one_line(text).encode()) if text else parse_key(key)
    if event is None:
        raise BadInput(f"{key[:40]!r} is not a key. Give one such as Enter, Down or 1.")
    agent = session.agents.find(name)
    await _wait_for_whole_frame(agent)
    # Nothing is awaited between this check and the key, so no output or other key comes between.
    if not _has_whole_frame(agent) or _dialog_of(agent) != dialog:
        raise PanepalError(
            f"{agent.name} no longer shows that dialog, so nothing was sent. Look at it again."
        )
    session.supervisor.user_typed_to(agent)
    agent.send_input(event)


async def _next_change(changes: Changes, agent: "RunningAgent") -> None:
    waits = (agent.next_output(), changes.next(), changes.stopping.wait())
    tasks = [asyncio.ensure_future(each) for each in waits]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()


def _has_whole_frame(agent: "RunningAgent") -> bool:
    return agent.pane.caught_up() and not agent.terminal.synchronized


async def _wait_for_whole_frame(agent: "RunningAgent") -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_FRAME_ENDS_WITHIN):
            while not _has_whole_frame(agent):
                await agent.next_output()


async def _settled_screen(agent: "RunningAgent") -> Screen:
    """A dialog is not named just after a key, when the screen may still show the one before."""
    loop = asyncio.get_running_loop()

    def unsettled_for() -> float:
        return agent.delivery.last_key_at + _REDRAWS_WITHIN - loop.time()

    await asyncio.sleep(max(0, unsettled_for()))
    if agent.terminal.synchronized:
        await _wait_for_whole_frame(agent)
    terminal = agent.terminal
    palette = agent.terminal.palette
    dialog = _dialog_of(agent) if unsettled_for() <= 0 else None
    first = _first_line_of_dialog(terminal) if dialog else terminal.top
    rows = tuple(_row(agent, line) for line in range(first, terminal.top + terminal.rows))
    shows_cursor = terminal.cursor_state.visible
    content = (terminal.cols, rows, palette.foreground, palette.background, dialog, shows_cursor)
    return Screen(_digest(content), *content)


def _first_line_of_dialog(terminal: "Terminal") -> int:
    """A dialog that is taller than its pane begins in the scrollback, at a border or a gap."""
    top = terminal.top
    oldest = top if terminal.alternate else max(terminal.first_line, top - _TALLEST_DIALOG)
    upwards = range(top + terminal.rows - 1, oldest - 1, -1)
    borders = (line for line in upwards if _TOP_BORDER.match(terminal.line_text(line)))
    gaps = (line for line in upwards if line <= top and not terminal.line_text(line).strip())
    return min(top, next(chain(borders, gaps), oldest))


def _row(agent: "RunningAgent", line: int) -> tuple[ScreenRun, ...]:
    from panepal.terminal import TRUE_COLOR

    palette = agent.terminal.palette

    def rgb(colour: int | None, default: int) -> int:
        if colour is None:
            return default
        return colour ^ TRUE_COLOR if colour & TRUE_COLOR else palette.indexed(colour)

    return tuple(
        ScreenRun(
            text, rgb(style.fg, palette.foreground), rgb(style.bg, palette.background), style.flags
        )
        for text, style, _ in agent.terminal.runs(line)
    )


def _dialog_of(agent: "RunningAgent") -> str | None:
    """The same program, no key since, and the same words on the whole screen make the same dialog.

    Spinners and the elapsed time in brackets are left out, as they go on beside an open dialog.
    A choice that has moved needs no place here, since it takes a key to move it.
    """
    from panepal.terminal import capture

    if agent.ending or not agent.delivery.shows_dialog():
        return None
    text = _IN_BRACKETS.sub(lambda found: _ELAPSED.sub("", found[0]), capture(agent.terminal))
    words = _SPINNERS.sub(" ", text).split()
    return _digest((agent.pane.program.pid, agent.delivery.last_key_at, words))


def _digest(content: object) -> str:
    return sha256(repr(content).encode()).hexdigest()[:24]
