"""The keeper's loop. It has one thread, so it may run Python code between fork and exec.

While a host is attached, that host alone reads and writes the PTYs. These are the messages:

    From the host                                 Answer
    attach                                        busy; or each pane and note, and then attached
    start MARK ARGV ENV FOLDER SIZE FACTS         started PID, with the PTY; or refused REASON
    keep MARK NAME VALUE, perhaps a descriptor    (MARK is empty for a note on the whole team)
    release MARK
    hooks HEARD                                   hooks [(NUMBER, NAME, TIME, PAYLOAD), ...]
    successor ARGV ENV, up, leaving, quit

    From anyone
    state                                         attached, starting or failed
    hook NAME PAYLOAD

Unasked, the host gets `exited MARK STATUS` and `hooks_wait`. Both are short, so that the two sides
never wait for each other to read.
"""

import os
import select
import signal
import sys
import termios
import time
from _socket import AF_UNIX, socket

from ptyprocess import PtyProcess

from panepal.keeper.backlog import Backlog
from panepal.keeper.wire import Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from panepal.keeper.wire import Message

    Notes = dict[str, tuple[object, int | None]]

_IUTF8 = 0x4000  # The same on Linux and macOS; Python names it only from 3.13.
_MOST_FAILED_STARTS = 3
_MOST_CRASHES = 15
_CRASHES_COUNT_FOR = 600
_HOOK_BYTES_FOR_AN_AGENT = 4 << 20
_UPKEEP_SECONDS = 5


class _Pane:
    def __init__(self, process: PtyProcess, facts: object) -> None:
        self.process = process
        self.status: int | None = None
        self.is_open = True
        self.backlog = Backlog()
        self.notes: Notes = {"facts": (facts, None)}

    def fileno(self) -> int:
        return int(self.process.fd)

    def read(self) -> None:
        try:
            data = os.read(self.fileno(), 1 << 16)
        except BlockingIOError:
            return
        except OSError:  # Linux reports a PTY that nobody holds any more as EIO.
            data = b""
        self.is_open = bool(data)
        self.backlog.add(data)

    def close(self) -> None:
        # ptyprocess's own `close` sleeps, and signals a pid that may have been reused.
        self.process.closed = True
        self.process.fileobj.close()
        for _, descriptor in self.notes.values():
            if descriptor is not None:
                os.close(descriptor)


class Keeper:
    def __init__(self, host: Wire, path: str) -> None:
        self._host: Wire | None = host
        self._path = path
        self._listener: socket | None = None
        self._inode = 0
        self._visitors: list[Wire] = []
        self._panes: dict[str, _Pane] = {}
        self._notes: Notes = {}
        self._hooks: list[tuple[int, str, float, bytes]] = []
        self._hooks_so_far = 0
        self._host_knows_of_hooks = False
        self._successor: tuple[list[bytes], dict[bytes, bytes]] | None = None
        self._starting: int | None = None
        """The pid of a host that has been started, and has not attached yet."""
        self._failed_starts = 0
        self._crashes: list[float] = []
        self._was_planned = False

    def run(self) -> None:
        signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        upkeep_at = 0.0
        while True:
            if self._path and time.monotonic() >= upkeep_at:
                self._keep_reachable()
                upkeep_at = time.monotonic() + _UPKEEP_SECONDS
            panes = [] if self._host else [one for one in self._panes.values() if one.is_open]
            wires = [*filter(None, [self._host]), *self._visitors]
            sources = [signals, *filter(None, [self._listener]), *wires, *panes]
            ready = select.select(sources, [], [], _UPKEEP_SECONDS)[0]  # type: ignore[type-var]
            for pane in panes:
                if pane in ready:
                    pane.read()
            for wire in wires:
                if wire in ready:
                    self._serve(wire)
            if signals in ready:
                os.read(signals, 4096)
                self._reap()
            if self._listener and self._listener in ready:
                self._accept(self._listener)

    def _keep_reachable(self) -> None:
        """Systems clear old files out of /tmp, and a team may run for weeks."""
        try:
            if self._listener and os.path.exists(self._path):
                os.utime(self._path)
                return
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            folder = os.lstat(os.path.dirname(self._path))
            if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
                return
            if os.path.lexists(self._path):
                os.unlink(self._path)
            listener = socket(AF_UNIX)
            listener.bind(self._path)
            os.chmod(self._path, 0o600)
            listener.listen(128)
            listener.setblocking(False)
            self._inode = os.stat(self._path).st_ino
        except OSError as error:
            _log(f"The keeper cannot listen at {self._path}: {error.strerror}.")
            return
        if self._listener:
            self._listener.close()
        self._listener = listener

    def _accept(self, listener: socket) -> None:
        try:
            descriptor, _ = listener._accept()  # type: ignore[attr-defined]
        except OSError:  # The caller has gone, or will be accepted once descriptors are free.
            return
        connection = socket(fileno=descriptor)
        connection.setblocking(True)
        self._visitors.append(Wire(connection))

    def _serve(self, wire: Wire) -> None:
        try:
            is_there = wire.read()
            while taken := wire.take():
                if wire is self._host:
                    self._obey(*taken)
                else:
                    self._answer(wire, taken[0])
        except Exception as error:  # No caller's fault may end the agents.
            if not isinstance(error, ConnectionError):
                _log(f"The keeper has dropped a caller: {error!r}")
            is_there = False
        if is_there:
            return
        wire.close()
        if wire is self._host:
            self._host = None
            self._start_host()
        else:
            self._visitors.remove(wire)

    def _answer(self, visitor: Wire, message: "Message") -> None:
        match message:
            case ("state",):
                waiting = "starting" if self._starting else "failed"
                visitor.send(("attached" if self._host else waiting,))
            case ("hook", str(name), bytes(payload)):
                self._keep_hook(name, payload)
            case ("attach",) if self._host:
                visitor.send(("busy",))
            case ("attach",):
                self._visitors.remove(visitor)
                self._attach(visitor)
            case _:
                raise ValueError("an unknown message")

    def _attach(self, host: Wire) -> None:
        self._host = host
        self._starting = None
        for mark, pane in self._panes.items():
            backlog = pane.backlog
            found = (mark, pane.process.pid, pane.status, backlog.content(), backlog.has_gap)
            host.send(("pane", *found), pane.fileno())
            for name, (value, descriptor) in pane.notes.items():
                host.send(("note", mark, name, value), descriptor)
        for name, (value, descriptor) in self._notes.items():
            host.send(("note", "", name, value), descriptor)
        host.send(("attached", self._was_planned))

    def _obey(self, message: "Message", descriptor: int | None) -> None:
        match message:
            case ("start", mark, argv, env, folder, size, facts):
                try:
                    pane = self._panes[mark] = _Pane(_spawn(argv, env, folder, size), facts)
                except Exception as error:  # ptyprocess passes on whatever the child has raised.
                    number = getattr(error, "errno", None)
                    self._tell(("refused", os.strerror(number) if number else str(error)))
                else:
                    self._tell(("started", pane.process.pid), pane.fileno())
            case ("keep", mark, name, value):
                self._keep(mark, name, value, descriptor)
            case ("release", mark) if mark in self._panes:
                self._panes.pop(mark).close()
            case ("hooks", heard):
                self._hooks = [hook for hook in self._hooks if hook[0] > heard]
                self._host_knows_of_hooks = False
                self._tell(("hooks", self._hooks))
            case ("successor", argv, env):
                self._successor = argv, env
            case ("up",):
                self._failed_starts = 0
                self._was_planned = False
            case ("leaving",):
                self._crashes.clear()
                self._was_planned = True
            case ("quit",):
                self._quit()

    def _keep(self, mark: str, name: str, value: object, descriptor: int | None) -> None:
        pane = self._panes.get(mark)
        notes = pane.notes if pane else self._notes
        _, replaced = notes.pop(name, (None, None))
        if replaced is not None:
            os.close(replaced)
        if value is not None:
            notes[name] = value, descriptor
        if pane and name == "screen":  # It has all that was printed until now.
            pane.backlog = Backlog()

    def _keep_hook(self, name: str, payload: bytes) -> None:
        self._hooks_so_far += 1
        self._hooks.append((self._hooks_so_far, name, time.time(), payload))
        own = [hook for hook in self._hooks if hook[1] == name]
        size = sum(len(hook[3]) for hook in own)
        while size > _HOOK_BYTES_FOR_AN_AGENT:
            size -= len(own[0][3])
            self._hooks.remove(own.pop(0))
        if not self._host_knows_of_hooks:
            self._host_knows_of_hooks = True
            self._tell(("hooks_wait",))

    def _tell(self, message: "Message", descriptor: int | None = None) -> None:
        try:
            if self._host:
                self._host.send(message, descriptor)
        except ConnectionError:  # The loop notices, once it has read the host's last messages.
            return

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid == self._starting and not os.WIFSTOPPED(status):
                self._starting = None
                self._start_host()
            for mark, pane in self._panes.items():
                if pane.process.pid != pid or pane.status is not None:
                    continue
                if os.WIFSTOPPED(status):
                    _continue(pid)
                else:
                    pane.status = os.waitstatus_to_exitcode(status)
                    self._tell(("exited", mark, pane.status))

    def _start_host(self) -> None:
        if self._successor is None:
            self._quit()
            return
        argv, env = self._successor
        now = time.monotonic()
        self._crashes = [at for at in self._crashes if now - at < _CRASHES_COUNT_FOR]
        if len(self._crashes) >= _MOST_CRASHES:
            _log(f"The host has ended {_MOST_CRASHES} times in {_CRASHES_COUNT_FOR // 60} minutes.")
        elif self._failed_starts < _MOST_FAILED_STARTS:
            self._failed_starts += 1
            self._crashes.append(now)
            try:
                self._starting = _start_detached(argv, env)
            except OSError as error:
                _log(f"Cannot start a host: {error.strerror}.")
        if not (self._starting or self._panes):
            self._quit()

    def _quit(self) -> None:
        """The PTYs close with the process, which hangs up whatever is still on them."""
        try:
            if self._listener and os.stat(self._path).st_ino == self._inode:
                os.unlink(self._path)
        finally:
            os._exit(0)


def _spawn(
    argv: list[bytes], env: dict[bytes, bytes], folder: bytes, size: tuple[int, int]
) -> PtyProcess:
    def prepare() -> None:
        os.chdir(folder)
        attributes = termios.tcgetattr(0)
        attributes[0] |= _IUTF8
        termios.tcsetattr(0, termios.TCSANOW, attributes)
        for number in signal.valid_signals():
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)

    keeper = os.getpid()
    try:
        process = PtyProcess.spawn(argv, env=env, preexec_fn=prepare, dimensions=size[::-1])
    except BaseException as error:
        if os.getpid() != keeper:  # ptyprocess lets some errors escape in the child.
            _log(f"Cannot start {os.fsdecode(argv[0])}: {error}")
            os._exit(127)
        raise
    os.set_inheritable(process.fd, False)
    os.set_blocking(process.fd, False)
    return process


def _start_detached(argv: list[bytes], env: dict[bytes, bytes]) -> int:
    """Some builds of Python cannot start a session with `posix_spawn`."""
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        os.execve(argv[0], argv, env)
    except OSError as error:
        _log(f"Cannot run {os.fsdecode(argv[0])}: {error.strerror}.")
    finally:
        os._exit(127)


def _continue(group: int) -> None:
    """Stand in for `fg`, since there is no shell under the program to type it into."""
    try:
        os.killpg(group, signal.SIGCONT)
    except (ProcessLookupError, PermissionError):
        return


def _log(line: str) -> None:
    try:
        os.write(2, f"{line}\n".encode(errors="replace"))
    except OSError:  # A full disk must not end the agents.
        return


def main() -> None:
    """The arguments are the first host's descriptor and the socket's path, which may be empty."""
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    Keeper(Wire(socket(fileno=descriptor)), sys.argv[2]).run()
