"""How a command reaches a running host, or starts one."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from panepal.errors import NotFound, PanepalError
from panepal.host.address import PANE_MARK, Address
from panepal.host.protocol import VERSION, Control, FrameReader, frame, raise_failure

# `-P` keeps a project's own modules from shadowing ours.
PYTHON = (sys.executable, "-P", "-m")

_HANDOVER_SECONDS = 15
_UNWANTED_HOST_ENDS_WITHIN = 3
_OF_A_PANE = (PANE_MARK, "PANEPAL_NAME")


class Client:
    """A host with no agents ends when its last client leaves, so one command uses one client."""

    def __init__(self, address: Address, connection: socket.socket) -> None:
        self.address = address
        self.started: subprocess.Popen[bytes] | None = None
        """The host, if this command started it."""
        self.socket = connection
        self._reader = FrameReader()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.socket.close()
        if failure and self.started:  # So that a refused command leaves nothing running.
            with suppress(subprocess.TimeoutExpired):
                self.started.wait(_UNWANTED_HOST_ENDS_WITHIN)

    def call(self, verb: str, **arguments: object) -> Any:
        try:
            self.socket.sendall(frame({"version": VERSION, "verb": verb, "arguments": arguments}))
            answer = next((one for one in self.frames() if isinstance(one, dict)), None)
        except ConnectionError:
            answer = None
        if answer is None:
            raise self.lost()
        raise_failure(answer)
        return answer["result"]

    def frames(self) -> Iterator[bytes | Control]:
        yield from self._reader.feed(b"")
        while data := self.socket.recv(1 << 18):
            yield from self._reader.feed(data)

    def lost(self) -> PanepalError:
        return PanepalError(
            f"The host of {self.address.channel!r} ended unexpectedly. See {self.address.log}, "
            "and run 'panepal resume' to bring the team back."
        )


def try_connect(address: Address) -> Client | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(address.socket))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return Client(address, connection)


def connect(address: Address) -> Client:
    if client := try_connect(address):
        return client
    stopped = (address.folder / "team.json").exists()
    fix = "Run 'panepal resume'." if stopped else "Start one, or see 'panepal ls'."
    raise NotFound(f"No team is running on channel {address.channel!r}. {fix}")


def connect_or_start(address: Address, module: str, options: Control) -> Client:
    """`module` is run as the host, with the lock, the listening socket and `options`."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        if client := try_connect(address):
            return client
        if (lock := address.try_lock()) is not None:
            try:
                return _start(address, lock, module, options)
            finally:
                os.close(lock)
        time.sleep(0.02)  # Another host is just starting or stopping.
    raise PanepalError(
        f"The host of {address.channel!r} holds its lock but does not answer. See {address.log}."
    )


def listen(address: Address) -> socket.socket:
    """Only the holder of the lock may call this."""
    address.socket.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(address.socket))
    listener.listen(64)
    return listener


def _start(address: Address, lock: int, module: str, options: Control) -> Client:
    log = os.open(address.log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    with listen(address) as listener, open(log, "wb") as output:
        # Connected before the host runs, so that it never finds itself unwanted.
        client = connect(address)
        handed = {"home": str(address.home), "channel": address.channel}
        handed_over = json.dumps({**options, **handed, "lock": lock, "socket": listener.fileno()})
        client.started = subprocess.Popen(
            [*PYTHON, module, handed_over],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=(lock, listener.fileno()),
            start_new_session=True,
            cwd="/",
            # A team that is started from a pane outlives that pane, and is not that agent.
            env={name: value for name, value in os.environ.items() if name not in _OF_A_PANE},
        )
    return client
