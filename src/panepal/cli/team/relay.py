"""Carries bytes between the user's terminal and the host.

Output has a thread of its own, so keys get through while the terminal is not reading.
"""

import os
import queue
import select
import signal
import socket
import threading
import time
from contextlib import suppress

from panepal.api.team import lifecycle
from panepal.cli.output import warn
from panepal.cli.team import desktop
from panepal.cli.team.outer_terminal import OuterTerminal, write_all
from panepal.cli.team.paths import environ_for_host
from panepal.errors import BadInput
from panepal.host.ipc.address import TeamAddress
from panepal.host.ipc.client import CHECK_AFTER_SILENCE, Client, HostUnresponsive, check_responsive
from panepal.host.ipc.protocol import Control, failure, frame, raise_failure
from panepal.pane_mark import PANE_MARK

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def require_terminal(address: TeamAddress, fix: str) -> None:
    if not has_terminal():
        raise BadInput(f"The window needs a terminal, and there is none here. {fix}")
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
    exit_message = _Relay(client, terminal).run()
    raise_failure(exit_message)
    with suppress(OSError):  # The terminal has gone.
        if exit_message.get("last_screen"):
            write_all(f"{exit_message['last_screen']}\n".encode(errors="replace"))
        if exit_message.get("farewell"):
            warn(exit_message["farewell"])
    return int(exit_message.get("status", 0))


class _Relay:
    def __init__(self, client: Client, terminal: OuterTerminal) -> None:
        self._client, self._terminal = client, terminal
        self._from_host: queue.SimpleQueue[Control | None] = queue.SimpleQueue()
        self._wakeups, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        self._drawing = threading.Lock()
        self._unanswered = threading.Event()

    def run(self) -> Control:
        signal.set_wakeup_fd(self._wake.fileno())
        for number in (signal.SIGWINCH, signal.SIGCONT, *_ENDING_SIGNALS):
            signal.signal(number, lambda *_: None)
        self._terminal.enter()
        try:
            threading.Thread(target=self._relay_output, daemon=True).start()
            threading.Thread(target=self._watch_host, daemon=True).start()
            self._send({"size": self._terminal.size, "repaint": False})
            while (exit_message := self._relay_input()) is None:
                pass
            return exit_message
        finally:
            # No frame may follow the restoring, but a stuck terminal must not keep us here.
            self._terminal.leave(can_write=self._drawing.acquire(timeout=1))

    def _relay_input(self) -> Control | None:
        ready = select.select([0, self._wakeups.fileno()], [], [])[0]
        if 0 in ready:
            try:
                data = os.read(0, 1 << 16)
            except OSError:
                data = b""
            if not data:
                return {"status": 128 + signal.SIGHUP}
            self._send(data)
        if self._wakeups.fileno() in ready:
            for number in self._wakeups.recv(256):
                if number in _ENDING_SIGNALS:
                    return {"status": 128 + number}
                if number:
                    self._send({"size": self._terminal.size, "repaint": True})
            while not self._from_host.empty():
                if exit_message := self._handle(self._from_host.get()):
                    return exit_message
        return None

    def _handle(self, message: Control | None) -> Control | None:
        if message is None:
            raise self._client.lost()
        if "copy" in message:
            desktop.copy(message["copy"])
        elif "edit" in message:
            with self._drawing:
                self._terminal.leave()
                try:
                    self._send(desktop.edit(message["edit"]))
                finally:
                    self._terminal.enter()
            self._forget_signals()
            self._send({"size": self._terminal.size, "repaint": True})
        else:
            return message
        return None

    def _forget_signals(self) -> None:
        """Ctrl+C in the editor reached us too, and was not meant for us."""
        if select.select([self._wakeups], [], [], 0)[0]:
            meant = set(self._wakeups.recv(4096)) - {signal.SIGINT, signal.SIGQUIT}
            self._wake.send(bytes(meant))

    def _send(self, content: bytes | Control) -> None:
        self._unanswered.set()
        with suppress(ConnectionError):  # The output thread reports it, after the exit message.
            self._client.socket.sendall(frame(content))

    def _watch_host(self) -> None:
        """Detaching is the host's work, so a frozen host would keep the person here for good."""
        try:
            while self._unanswered.wait():
                time.sleep(CHECK_AFTER_SILENCE)
                if self._unanswered.is_set():
                    self._unanswered.clear()
                    check_responsive(self._client.address)
        except HostUnresponsive as error:
            self._queue(failure(error))
            with suppress(OSError):  # This frees the main thread, if it is stuck in sending.
                self._client.socket.shutdown(socket.SHUT_RDWR)

    def _relay_output(self) -> None:
        with suppress(OSError):
            for content in self._client.frames():
                self._unanswered.clear()
                if isinstance(content, bytes):
                    with self._drawing, suppress(OSError):
                        write_all(content)
                else:
                    self._queue(content)
        self._queue(None)

    def _queue(self, message: Control | None) -> None:
        self._from_host.put(message)
        with suppress(OSError):
            self._wake.send(b"\0")
