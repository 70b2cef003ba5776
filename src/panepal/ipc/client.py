"""How a command reaches a running host, or starts one."""

import os
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from panepal.errors import NotFound, PanepalError
from panepal.ipc import installation
from panepal.ipc.address import TeamAddress
from panepal.ipc.protocol import VERSION, Control, FrameReader, frame, raise_failure
from panepal.keeper.wire import Wire
from panepal.pane_mark import PANE_MARK, owner_of
from panepal.text import one_line

if TYPE_CHECKING:
    from panepal.ipc.live_hosts import LiveHost

_HANDOVER_SECONDS = 15
CHECK_AFTER_SILENCE = 1.0
_ANY_ANSWER_WITHIN = 20
_SOCKET_RETURNS_WITHIN = 5
_UNWANTED_HOST_ENDS_WITHIN = 3
_LAST_BYTES_OF_LOG = 2000

Aim = Literal["start", "choose", "resume"]
"""What a new host is for. To `choose` is to open the launcher, which offers both of the others."""


class HostUnresponsive(PanepalError):
    """The host's process is there, but does not answer."""


class HostLost(PanepalError):
    """The host has ended before it answered."""


class Client:
    """A host with no agents ends when its last client leaves, so one command uses one client."""

    def __init__(self, address: TeamAddress, connection: socket.socket) -> None:
        self.address = address
        self.started: subprocess.Popen[bytes] | None = None
        """The host, if this command started it."""
        self.socket = connection
        self.greeting: Control = {}
        """It has the host's `release` and `project`, unless the host is older than `reload`."""
        self._reader = FrameReader()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.socket.close()
        if failure and self.started:  # So that a refused command leaves nothing running.
            with suppress(subprocess.TimeoutExpired):
                self.started.wait(_UNWANTED_HOST_ENDS_WITHIN)

    def is_greeted(self) -> bool:
        """Raises if the host is suspended, or if its event loop is stuck."""
        deadline = time.monotonic() + _ANY_ANSWER_WITHIN
        with suppress(ConnectionError):
            # A host of any version refuses this at once, whatever else it is waiting for.
            self.socket.sendall(frame({"version": None}))
            while not select.select([self.socket], [], [], CHECK_AFTER_SILENCE)[0]:
                is_suspended = any(host.is_suspended for host in _hosts(self.address))
                if is_suspended or time.monotonic() > deadline:
                    raise _unresponsive(self.address)
        greeting = next(self.frames(), None)
        self.greeting = greeting if isinstance(greeting, dict) else {}
        return greeting is not None

    def reload(self, environ: Mapping[str, str]) -> None:
        """Have a host of this installation take over, and talk to that from now on."""
        if "release" not in self.greeting:
            raise PanepalError(
                f"{self.address.channel!r} was started by a version of panepal that cannot reload. "
                "Run 'panepal stop', then 'panepal resume'."
            )
        from panepal.config import load_settings  # Most commands need no settings.

        # What would keep a new host from starting is better found while the old one still runs.
        load_settings(self.address.home, Path(self.greeting["project"]), environ=environ)
        successor = installation.successor_command(self.address, environ, self.greeting["project"])
        with suppress(HostLost):  # Another command has been first.
            self.request("reload", {"successor": asdict(successor)})
        for _ in self.frames(watchful=True):  # The connection ends with the old host.
            pass
        self.follow_successor()

    def follow_successor(self) -> None:
        """Talk to the host that the keeper starts in place of the one that has ended."""
        self.socket.close()
        if not (client := await_successor(self.address)):
            raise self.lost()
        self.socket = client.socket
        self.greeting = client.greeting
        self._reader = client._reader

    def request(
        self, verb: str, arguments: Control, on_text: Callable[[str], object] | None = None
    ) -> Control:
        """The whole answer. With `on_text`, the host may send a long text ahead of it in parts.

        There is no time limit, as a verb may be slow, but the host must stay responsive.
        """
        request = {"version": VERSION, "verb": verb, "arguments": arguments}
        try:
            self._send(frame(request | {"stream": on_text is not None}))
        except ConnectionError as error:
            raise self.lost() from error
        for content in self.frames(watchful=True):
            if isinstance(content, dict):
                raise_failure(content)
                return content
            if on_text:
                on_text(content.decode())
        raise self.lost()

    def frames(self, *, watchful: bool = False) -> Iterator[bytes | Control]:
        yield from self._reader.feed(b"")
        while True:
            while watchful and not select.select([self.socket], [], [], CHECK_AFTER_SILENCE)[0]:
                check_responsive(self.address)
            try:
                data = self.socket.recv(1 << 18)
            except ConnectionError:
                return
            if not data:
                return
            yield from self._reader.feed(data)

    def _send(self, data: bytes) -> None:
        while data:
            if select.select([], [self.socket], [], CHECK_AFTER_SILENCE)[1]:
                with suppress(BlockingIOError):
                    data = data[self.socket.send(data, socket.MSG_DONTWAIT) :]
            else:
                check_responsive(self.address)

    def lost(self) -> HostLost:
        address = self.address
        state = keeper_state(address)
        if state is None:
            return HostLost(
                f"The host of {address.channel!r} ended unexpectedly. See {address.log}, "
                "and run 'panepal resume' to start the team again."
            )
        if state == "failed":
            return HostLost(
                f"The host of {address.channel!r} cannot run, but its agents are still running. "
                f"{_last_line(address.log)} See {address.log}. Fix it and run 'panepal reload', "
                "or end them with 'panepal stop'."
            )
        return HostLost(
            f"The host of {address.channel!r} was replaced before it answered, and its agents "
            "are still running. See 'panepal status' for what has been done."
        )


def _last_line(log: Path) -> str:
    with suppress(OSError), open(log, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LAST_BYTES_OF_LOG, 0))
        if line := file.read().decode(errors="replace").strip().rpartition("\n")[2]:
            return f"{one_line(line, 400).rstrip('.')}."
    return "It has left no message."


def keeper_state(address: TeamAddress) -> Literal["attached", "starting", "failed"] | None:
    """Whether the keeper has a host, is starting one, or has given up. None with no keeper."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SOCKET_RETURNS_WITHIN)
        try:
            connection.connect(str(address.keeper_socket))
            wire = Wire(connection)
            wire.send(("state",))
            state: Literal["attached", "starting", "failed"] = wire.wait()[0][0]
        except (FileNotFoundError, ConnectionError):
            return None
        except (BlockingIOError, TimeoutError) as error:
            raise _unresponsive(address) from error
    return state


def await_successor(address: TeamAddress) -> Client | None:
    """None if there is no keeper, or if it has given up on starting a host."""
    deadline = time.monotonic() + _ANY_ANSWER_WITHIN
    while (state := keeper_state(address)) not in (None, "failed"):
        if state == "attached" and (client := try_connect(address)):
            return client
        if time.monotonic() > deadline:
            raise _unresponsive(address)
        time.sleep(0.01)
    return None


def reach_running(address: TeamAddress) -> Client | None:
    """The host of a running team, also one that is being replaced. An older one is reloaded."""
    client = try_connect(address) or await_successor(address)
    if client and _is_outdated(client.greeting):
        try:
            client.reload(os.environ)
        except (HostLost, HostUnresponsive):
            raise
        # Only the user may reload, and a setting may be wrong. The host says if it cannot serve us.
        except PanepalError:
            pass
    return client


def _is_outdated(greeting: Control) -> bool:
    if "release" not in greeting or installation.is_replaced():
        return False
    return greeting["is_replaced"] or installation.is_newer_than(greeting["release"])


def try_connect(address: TeamAddress) -> Client | None:
    """None if there is no host, or if it is ending. A host that has greeted a client stays."""
    if not (client := _open(address)):
        return None
    try:
        if client.is_greeted():
            return client
    except BaseException:
        client.socket.close()
        raise
    client.socket.close()
    return None


def _open(address: TeamAddress) -> Client | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(CHECK_AFTER_SILENCE)
    try:
        connection.connect(str(address.socket))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    except (BlockingIOError, TimeoutError) as error:  # Nobody has accepted earlier callers.
        connection.close()
        raise _unresponsive(address) from error
    connection.settimeout(None)
    return Client(address, connection)


def check_responsive(address: TeamAddress) -> None:
    """Raise if the host is suspended, or if its event loop is stuck."""
    if probe := try_connect(address):
        probe.socket.close()
    elif any(host.is_suspended for host in _hosts(address)):
        raise _unresponsive(address)


def connect(address: TeamAddress) -> Client:
    if client := reach_running(address) or _await_socket(address):
        return client
    if keeper_state(address):  # Whatever kept its hosts from running may have been fixed.
        return connect_or_start(address, os.environ, address.folder)
    stopped = (address.folder / "team.json").exists()
    fix = "Run 'panepal resume'." if stopped else "Start one, or see 'panepal ls'."
    raise NotFound(f"No team is running on channel {address.channel!r}. {fix}")


def connect_or_start(
    address: TeamAddress,
    environ: Mapping[str, str],
    project: Path | str,
    aim: Aim = "resume",
    flags: Mapping[str, object] | None = None,
) -> Client:
    """A new host is handed the lock, the listening socket and `options`."""
    options = {"project": str(project), "aim": aim, "flags": dict(flags or {})}
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        if client := reach_running(address):
            return client
        if (
            _is_agent() and keeper_state(address) == "failed"
        ):  # Its environment would become the team's.
            raise HostLost(
                f"The host of {address.channel!r} cannot run. Ask the user to run 'panepal reload'."
            )
        if (lock := address.try_lock()) is not None:
            try:
                return _start(address, lock, options, environ)
            finally:
                os.close(lock)
        if client := _await_socket(address, _HANDOVER_SECONDS):
            return client
        time.sleep(0.02)  # Another host is just starting.
    raise _unresponsive(address)


def _is_agent() -> bool:
    owner = owner_of(os.environ.get(PANE_MARK, ""))
    return owner is not None and owner.kind != "person"


def _await_socket(address: TeamAddress, seconds: float = _SOCKET_RETURNS_WITHIN) -> Client | None:
    """A live host with no socket is stopping, or will soon make a new one."""
    deadline = time.monotonic() + seconds
    for host in _hosts(address):
        if host.address.socket != address.socket:
            raise PanepalError(
                f"The home was moved from {host.address.home} while {address.channel!r} was "
                f"running (pid {host.process.pid}). Run 'panepal stop', then 'panepal resume'."
            )
        while host.is_alive:
            if client := try_connect(address):
                return client
            if host.is_suspended or time.monotonic() > deadline:
                raise _unresponsive(address)
            time.sleep(0.02)
    return None


def _hosts(address: TeamAddress) -> "list[LiveHost]":
    from panepal.ipc.live_hosts import (
        live_hosts,  # psutil is slow to import, and seldom needed.
    )

    return live_hosts(address.home, address.channel)


def _unresponsive(address: TeamAddress) -> HostUnresponsive:
    who = f"The host of {address.channel!r}"
    stop = f"'panepal stop {address.channel}'"
    for host in _hosts(address):
        pid = host.process.pid
        if host.is_suspended:
            return HostUnresponsive(
                f"{who} (pid {pid}) is suspended and does not answer. "
                f"Continue it with 'kill -CONT {pid}', or end it with {stop}."
            )
        who += f" (pid {pid})"
    return HostUnresponsive(f"{who} does not answer. See {address.log}, or end it with {stop}.")


def listen(address: TeamAddress) -> socket.socket:
    """Only the holder of the lock may call this."""
    address.socket.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(address.socket))
    listener.listen(64)
    return listener


def _start(address: TeamAddress, lock: int, options: Control, environ: Mapping[str, str]) -> Client:
    # While there is a keeper, the log tells why its hosts have ended.
    afresh = 0 if keeper_state(address) else os.O_TRUNC
    log = os.open(address.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | afresh, 0o600)
    with listen(address) as listener, open(log, "wb") as output:
        # Connected before the host runs, so that it never finds itself unwanted.
        client = _open(address)
        assert client is not None
        handed_over = {**options, "lock": lock, "socket": listener.fileno()}
        command = installation.host_command(address, environ, handed_over)
        client.started = subprocess.Popen(
            command.argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=(lock, listener.fileno()),
            start_new_session=True,
            cwd="/",
            env=command.environ,
        )
    return client
