"""The host's side of the keeper: it starts programs there, and leaves notes for the next host."""

import asyncio
import importlib.util
import json
import os
import select
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from panepal import keeper
from panepal.errors import BadInput, PanepalError
from panepal.ipc.address import KEEPER_MODULE, TeamAddress
from panepal.ipc.installation import HostCommand
from panepal.keeper.wire import Wire
from panepal.pane_mark import PANE_MARK

# Each import counts towards the keeper's memory. ptyprocess loads `shutil`, which would load
# three compressors if it found them.
_BOOT = (
    "import sys; sys.path += sys.argv[3:5]; sys.modules.update(bz2=None, lzma=None, zlib=None); "
    f"import {KEEPER_MODULE} as keeper; keeper.main()"
)


class Note(NamedTuple):
    value: Any = None
    descriptor: int | None = None


@dataclass
class KeptPane:
    mark: str
    pid: int
    fd: int
    exit_status: int | None = None
    """Negative for a signal."""
    backlog: bytes = b""
    """What the program printed while there was no host."""
    has_gap: bool = False
    """Whether that was so much that only its end was kept."""
    notes: dict[str, Note] = field(default_factory=dict)
    on_exit: Callable[[], None] = lambda: None


class LateHook(NamedTuple):
    number: int
    agent: str
    called_at: float
    payload: bytes


class KeeperLink:
    """The keeper starts with the first program. It answers at once, so calls here may block."""

    def __init__(
        self, address: TeamAddress | None = None, successor: HostCommand | None = None
    ) -> None:
        """With no `successor`, the keeper and its programs end when this process does."""
        self.panes: dict[str, KeptPane] = {}
        self.was_found = False
        """Whether an earlier host has left it."""
        self.was_handed_over = False
        """Whether that host left on purpose."""
        self.on_hooks: Callable[[], None] = lambda: None
        self.on_lost: Callable[[], None] = lambda: None
        self._address = address
        self._successor = successor
        self._notes: dict[str, Note] = {}
        self._wire: Wire | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._is_gone = False

    def find(self) -> None:
        """Take over the keeper that an earlier host has left, if there is one."""
        if self._address is None:
            return
        wire = Wire(socket.socket(socket.AF_UNIX))
        try:
            wire.socket.connect(str(self._address.keeper_socket))
            wire.send(("attach",))
            while self._take_stock(*wire.wait()):
                pass
        except (FileNotFoundError, ConnectionError):
            self.panes.clear()
            self._notes.clear()
        if self.was_found:
            self._use(wire)
        else:
            wire.close()

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        size: tuple[int, int],
        facts: object = None,
    ) -> KeptPane:
        """`argv[0]` must be a path. `facts` becomes the pane's note of that name."""
        words = [os.fsencode(word) for word in argv]
        if any(b"\0" in word for word in words):
            raise BadInput(f"Cannot start {argv[0]}: an argument has a null byte. Remove it.")
        mark = env[PANE_MARK]
        self._ensure_running()
        request = ("start", mark, words, _encoded(env), os.fsencode(folder), size, facts)
        (outcome, detail), fd = self._ask(request)
        if outcome != "started" or fd is None:
            raise BadInput(f"Cannot start {argv[0]}: {detail}. Check that it runs.")
        self.panes[mark] = KeptPane(mark, detail, fd)
        return self.panes[mark]

    def release(self, pane: KeptPane) -> None:
        del self.panes[pane.mark]
        self._send(("release", pane.mark))
        os.close(pane.fd)

    def note(self, name: str) -> Note:
        return self._notes.get(name, Note())

    def keep(self, name: str, value: object, descriptor: int | None = None) -> None:
        """Leave the next host a note on the team, in plain values. None takes it away."""
        self._notes[name] = Note(value, descriptor)
        self._send(("keep", "", name, value), descriptor)

    def keep_for(
        self, pane: KeptPane, name: str, value: object, descriptor: int | None = None
    ) -> None:
        if pane.mark in self.panes:
            self._send(("keep", pane.mark, name, value), descriptor)

    def late_hooks(self, heard: int) -> list[LateHook]:
        """The hooks that reached no host. The keeper forgets those up to the number `heard`."""
        (_, hooks), _ = self._ask(("hooks", heard))
        return [LateHook(*hook) for hook in hooks]

    def report_up(self) -> None:
        self._send(("up",))

    def announce_leaving(self, successor: HostCommand) -> None:
        self._successor = successor
        self._ensure_running()
        self._name_successor()
        self._send(("leaving",))

    async def close(self) -> None:
        """End the keeper."""
        self.on_lost = lambda: None
        self._send(("quit",))
        if wire := self._wire:
            asyncio.get_running_loop().remove_reader(wire.fileno())
            self._wire = None
            self._is_gone = True
            wire.close()
        if self._child:
            await asyncio.to_thread(self._child.wait)

    def _take_stock(self, message: tuple[Any, ...], descriptor: int | None) -> bool:
        """Returns whether more follows."""
        match message:
            case ("pane", mark, pid, status, backlog, has_gap) if descriptor is not None:
                self.panes[mark] = KeptPane(mark, pid, descriptor, status, backlog, has_gap)
            case ("note", mark, name, value):
                notes = self.panes[mark].notes if mark else self._notes
                notes[name] = Note(value, descriptor)
            case ("attached", was_planned):
                self.was_found = True
                self.was_handed_over = was_planned
        return message[0] not in ("attached", "busy")

    def _ensure_running(self) -> None:
        if self._wire or self._is_gone:
            return
        address = self._address
        team = {"home": str(address.home), "channel": address.channel} if address else {}
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), str(address.keeper_socket) if address else ""]
            arguments += [*_import_paths(), KEEPER_MODULE, json.dumps(team)]
            try:
                self._child = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _BOOT, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    cwd="/",
                    env={name: value for name, value in os.environ.items() if name != PANE_MARK},
                )
            except OSError as error:
                ours.close()
                raise PanepalError(
                    f"Cannot run {sys.executable}: {error.strerror}. Check panepal's installation."
                ) from error
        self._use(Wire(ours))
        for name, note in self._notes.items():
            self._send(("keep", "", name, note.value), note.descriptor)

    def _use(self, wire: Wire) -> None:
        self._wire = wire
        asyncio.get_running_loop().add_reader(wire.fileno(), self._read)
        self._name_successor()

    def _name_successor(self) -> None:
        if successor := self._successor:
            argv = [os.fsencode(word) for word in successor.argv]
            self._send(("successor", argv, _encoded(successor.environ)))

    def _send(self, message: tuple[Any, ...], descriptor: int | None = None) -> None:
        if self._wire:
            with suppress(ConnectionError):  # Reading notices that it has gone.
                self._wire.send(message, descriptor)

    def _ask(self, request: tuple[Any, ...]) -> tuple[tuple[Any, ...], int | None]:
        self._send(request)
        loop = asyncio.get_running_loop()
        with suppress(ConnectionError):
            while self._wire:
                message, descriptor = self._wire.wait()
                if message[0] not in ("exited", "hooks_wait"):
                    loop.call_soon(self._hear_all)
                    return message, descriptor
                loop.call_soon(self._hear, message)
        raise PanepalError("The process that holds the panes has ended. Run 'panepal resume'.")

    def _read(self) -> None:
        # A request may have read what woke the loop.
        if not (wire := self._wire) or not select.select([wire], [], [], 0)[0]:
            return
        is_there = wire.read()
        self._hear_all()
        if not is_there:
            asyncio.get_running_loop().remove_reader(wire.fileno())
            wire.close()
            self._wire = None
            self._is_gone = True
            self.on_lost()

    def _hear_all(self) -> None:
        while self._wire and (taken := self._wire.take()):
            self._hear(taken[0])

    def _hear(self, message: tuple[Any, ...]) -> None:
        match message:
            case ("exited", mark, status) if pane := self.panes.get(mark):
                pane.exit_status = status
                pane.on_exit()
            case ("hooks_wait",):
                self.on_hooks()


def _encoded(environ: Mapping[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in environ.items()}


def _import_paths() -> list[str]:
    spec = importlib.util.find_spec("ptyprocess")
    if spec is None or spec.origin is None:
        raise PanepalError("The package ptyprocess is missing. Install panepal again.")
    return [str(Path(keeper.__file__).parents[2]), str(Path(spec.origin).parents[1])]
