"""Carries bytes between the user's terminal and the host whose window it shows."""

import argparse
import os
import queue
import select
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import termios
import threading
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from panepal.cli.output import warn
from panepal.cli.team.lookup import add_team_argument, environ_for_host, reach_team
from panepal.cli.team.outer_terminal import OuterTerminal, write_all
from panepal.errors import BadInput, PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import (
    CHECK_AFTER_SILENCE,
    Client,
    HostLost,
    HostUnresponsive,
    await_successor,
    check_responsive,
)
from panepal.ipc.protocol import Control, failure, frame, raise_failure
from panepal.pane_mark import PANE_MARK
from panepal.team.operations import lifecycle
from panepal.team.view_state import Destination, Switch
from panepal.text import decode_lines

_HANDS_OVER_WITHIN = 2
# After longer without a host, a pane may no longer show what the keys were meant for.
_KEYS_WAIT_FOR = 10
_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
# For terminals that ignore OSC 52: a variable that shows the tool can work, and the tool.
_CLIPBOARDS = (
    ("HOME", ("pbcopy",)),
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("DISPLAY", ("xsel", "--input", "--clipboard")),
)


class HostLink:
    def __init__(self, client: Client, drawing: threading.Lock, wake: socket.socket) -> None:
        """Frames are written under `drawing`, and `wake` gets a byte for each of `messages`."""
        self.client = client
        self.messages: queue.SimpleQueue[Control | None] = queue.SimpleQueue()
        """Ends with None."""
        self.unsent_keys = b""
        """What was typed after the host had ended."""
        self._drawing = drawing
        self._wake = wake
        self._unanswered = threading.Event()
        self._is_shown = True
        threading.Thread(target=self._relay_output, daemon=True).start()
        threading.Thread(target=self._watch_host, daemon=True).start()

    def send(self, content: bytes | Control) -> None:
        self._unanswered.set()
        try:
            self.client.socket.sendall(frame(content))
        except ConnectionError:  # The output thread reports it, after the exit message.
            if isinstance(content, bytes):
                self.unsent_keys += content

    def hand_over(self) -> bytes:
        """Close the window. Returns the keys that it has held for the next one."""
        self._is_shown = False
        self.send({"switched": True})
        try:
            with suppress(queue.Empty):
                while message := self.messages.get(timeout=_HANDS_OVER_WITHIN):
                    if "typed_ahead" in message:
                        return b64decode(message["typed_ahead"])
            return b""
        finally:
            self.close()

    def close(self) -> None:
        self._is_shown = False
        self._unanswered.set()
        with suppress(OSError):
            self.client.socket.shutdown(socket.SHUT_RDWR)

    def _watch_host(self) -> None:
        """Detaching is the host's work, so a frozen host would keep the user here for good."""
        try:
            while self._is_shown and self._unanswered.wait():
                time.sleep(CHECK_AFTER_SILENCE)
                if self._is_shown and self._unanswered.is_set():
                    self._unanswered.clear()
                    check_responsive(self.client.address)
        except HostUnresponsive as error:
            self._queue(failure(error))
            self.close()  # This frees the main thread, if it is stuck in sending.

    def _relay_output(self) -> None:
        with suppress(OSError):
            for content in self.client.frames():
                self._unanswered.clear()
                if isinstance(content, bytes):
                    with self._drawing, suppress(OSError):
                        if self._is_shown:
                            write_all(content)
                else:
                    self._queue(content)
        self._queue(None)

    def _queue(self, message: Control | None) -> None:
        self.messages.put(message)
        with suppress(OSError):
            self._wake.send(b"\0")


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def require_terminal(address: TeamAddress, fix: str) -> None:
    if not has_terminal():
        raise BadInput(f"The window needs a terminal. {fix}")
    if os.environ.get("TERM") == "dumb":
        raise BadInput(f"The window cannot be drawn when TERM is 'dumb'. {fix}")
    pane_of = os.environ.get("PANEPAL_HOME"), os.environ.get("PANEPAL_CHANNEL")
    if PANE_MARK in os.environ and pane_of == (str(address.home), address.channel):
        raise BadInput("A window cannot open inside one of its own panes. Add --detach.")


def suit_terminal(client: Client) -> None:
    """Before the agents start, since they ask for the colours only once."""
    background, heard = OuterTerminal().ask_background()
    with suppress(ConnectionError):  # The next call reports it.
        client.socket.sendall(frame(heard))  # The window takes the keys and drops the answers.
    if background is not None:
        lifecycle.suit_terminal.ask(client, background)


def attach(client: Client, solo: str | None = None) -> int:
    terminal = OuterTerminal()
    lifecycle.attach.ask(client, list(terminal.size), solo, environ_for_host())
    exit_message = _Relay(terminal, solo).run(client)
    raise_failure(exit_message)
    with suppress(OSError):  # The terminal has gone.
        if exit_message.get("last_screen"):
            write_all(f"{exit_message['last_screen']}\n".encode(errors="replace"))
        if exit_message.get("farewell"):
            warn(exit_message["farewell"])
    return int(exit_message.get("status", 0))


class _Relay:
    """It keeps the terminal while that goes from one team's window to another's."""

    _link: HostLink

    def __init__(self, terminal: OuterTerminal, solo: str | None) -> None:
        self._terminal = terminal
        self._solo = solo
        self._wakeups, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        self._drawing = threading.Lock()
        self._focus = Destination()
        self._way_back: Switch | None = None
        """Where to go if the launcher of a team that was started from here is cancelled."""

    def run(self, client: Client) -> Control:
        signal.set_wakeup_fd(self._wake.fileno())
        for number in (signal.SIGWINCH, signal.SIGCONT, *_ENDING_SIGNALS):
            signal.signal(number, lambda *_: None)
        self._terminal.enter()
        try:
            self._link_to(client)
            while (exit_message := self._relay_input()) is None:
                pass
            return exit_message
        finally:
            # No frame may follow the restoring, but a stuck terminal must not keep us here.
            self._terminal.leave(can_write=self._drawing.acquire(timeout=1))

    def _link_to(self, client: Client) -> None:
        self._link = HostLink(client, self._drawing, self._wake)
        self._link.send({"size": self._terminal.size, "repaint": False})

    def _relay_input(self) -> Control | None:
        ready = select.select([0, self._wakeups.fileno()], [], [])[0]
        if 0 in ready:
            try:
                data = os.read(0, 1 << 16)
            except OSError:
                data = b""
            if not data:
                return {"status": 128 + signal.SIGHUP}
            self._link.send(data)
        if self._wakeups.fileno() in ready:
            for number in self._wakeups.recv(256):
                if number in _ENDING_SIGNALS:
                    return {"status": 128 + number}
                if number:
                    self._link.send({"size": self._terminal.size, "repaint": True})
            while not self._link.messages.empty():
                if exit_message := self._handle(self._link.messages.get()):
                    return exit_message
        return None

    def _handle(self, message: Control | None) -> Control | None:
        if message is None:
            self._follow_successor("panepal's host has ended unexpectedly. Starting a new one…")
        elif "reloading" in message:
            self._follow_successor("panepal is reloading. The agents keep running…")
        elif "typing_in" in message:
            self._focus = Destination(message["pane"], was_typing_in=message["typing_in"])
        elif "copy" in message:
            copy(message["copy"])
        elif "edit" in message:
            with self._plain_terminal():
                self._link.send(edit(message["edit"]))
        elif "switch" in message:
            import msgspec  # The relay must start quickly, and few windows switch teams.

            self._switch(msgspec.convert(message["switch"], Switch))
        elif self._way_back and not any(message.values()):
            client = self._attach_to(self._way_back)
            self._link.close()
            self._link_to(client)
            self._way_back = None
        else:
            return message
        return None

    def _follow_successor(self, news: str) -> None:
        old = self._link
        with self._drawing, suppress(OSError):
            self._terminal.show_banner(news)
        old.close()
        began = time.monotonic()
        while client := await_successor(old.client.address):
            with suppress(HostLost):
                size = list(self._terminal.size)
                lifecycle.attach.ask(client, size, self._solo, environ_for_host(), self._focus)
                self._link_to(client)
                if time.monotonic() - began > _KEYS_WAIT_FOR:
                    termios.tcflush(0, termios.TCIFLUSH)
                else:
                    self._link.send(old.unsent_keys)
                return
        raise old.client.lost()

    def _switch(self, switch: Switch) -> None:
        old = self._link
        try:
            client = self._attach_to(switch)
        except PanepalError as error:
            old.send({"not_switched": str(error)})
            return
        typed_ahead = old.hand_over()
        self._solo = None
        self._way_back = Switch(old.client.address.channel) if switch.folder else None
        self._link_to(client)
        self._link.send(typed_ahead)

    def _attach_to(self, switch: Switch) -> Client:
        from panepal.cli.team.switching import reach  # Most windows never need it.

        with ExitStack() as unless_done:
            home = self._link.client.address.home
            client = unless_done.enter_context(reach(home, switch, self._plain_terminal))
            require_terminal(client.address, "")
            size = list(self._terminal.size)
            lifecycle.attach.ask(client, size, None, environ_for_host(), switch.destination)
            unless_done.pop_all()
        return client

    @contextmanager
    def _plain_terminal(self) -> Iterator[None]:
        try:
            with self._drawing:
                self._terminal.leave()
                try:
                    yield
                finally:
                    self._terminal.enter()
        finally:
            self._forget_signals()
            self._link.send({"size": self._terminal.size, "repaint": True})

    def _forget_signals(self) -> None:
        """Ctrl+C in the editor reached us too, and was not meant for us."""
        if select.select([self._wakeups], [], [], 0)[0]:
            meant = set(self._wakeups.recv(4096)) - {signal.SIGINT, signal.SIGQUIT}
            self._wake.send(bytes(meant))


def configure_attach(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--solo", metavar="NAME", help="show only this agent, with no frame")


def run_attach(args: argparse.Namespace) -> int:
    with reach_team(args) as client:
        require_terminal(client.address, "Run it in a terminal, or use 'panepal capture'.")
        return attach(client, solo=args.solo and args.solo.lower())


def edit(text: str) -> Control:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="panepal-") as folder:
            file = Path(folder) / "message.md"
            file.write_text(text, "utf-8", "replace")
            if status := subprocess.run([*shlex.split(editor), str(file)]).returncode:
                return {
                    "not_edited": f"{editor} exited with status {status}; the draft is unchanged."
                }
            return {"edited": decode_lines(file.read_bytes(), "replace").rstrip("\n")}
    except (OSError, ValueError) as error:
        return {"not_edited": f"Cannot run {editor!r}: {error}. Set $EDITOR to your editor."}


def copy(text: str) -> None:
    if "SSH_CONNECTION" in os.environ:  # This machine's clipboard is not the user's.
        return
    for variable, tool in _CLIPBOARDS:
        if os.environ.get(variable) and shutil.which(tool[0]):
            threading.Thread(target=_pipe, args=(tool, text), daemon=True).start()
            return


def _pipe(tool: tuple[str, ...], text: str) -> None:
    with suppress(OSError):  # OSC 52 has been sent as well.
        quiet = subprocess.DEVNULL
        subprocess.run(tool, input=text.encode(errors="replace"), stdout=quiet, stderr=quiet)
