"""Starts panepal's processes by forking one that has already imported the package.

Imports are most of what a short command costs, and the tests run thousands. After `install`, a
`subprocess.Popen` of the command or of a host is served from here. The result is still a process
of its own, with the arguments, environment, folder, descriptors and session that were asked for.
A program that a pane or a shell runs is started as usual, and so is everything under `--no-fork`.
"""

import atexit
import ctypes
import fcntl
import gc
import importlib
import os
import pickle
import pkgutil
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import traceback
from contextlib import suppress
from pathlib import Path

_COMMAND = str(Path(sys.executable).with_name("panepal"))
_MODULE_PREFIX = [sys.executable, "-P", "-m"]
# Code that is run this way is forked too. A test of what gets imported leaves out the `-P`.
SCRIPT_PREFIX = [sys.executable, "-P", "-c"]
# Python reads these once, as it starts.
STARTUP_VARIABLES = ("PYTHON", "LC_", "LANG", "TZ")
# The server's own arguments and environment leave this much room for those of a child.
_ROOM = 16_000
_IMPORTED_LATE = (
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "httpx2._transports.default",
    "uvicorn.lifespan.on",
    "uvicorn.protocols.http.h11_impl",
)

_real_waitpid = os.waitpid
_startup_settings = {}
_address = None
_starting = threading.Lock()
# For each forked process, the socket on which the server will report its exit status.
_status_sockets = {}


def install():
    _startup_settings.update(_settings_in(os.environ))
    subprocess.Popen = _Popen
    os.waitpid = _waitpid


def take_terminal():
    """A `preexec_fn` that makes standard input the controlling terminal."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class _Popen(subprocess.Popen):
    def _execute_child(self, args, executable, preexec_fn, close_fds, pass_fds, cwd, env, *rest):
        _, _, shell, *pipes = rest[:9]
        starts_session = rest[14]
        environ = dict(os.environ if env is None else env)
        argv = [] if isinstance(args, str | bytes | os.PathLike) else list(map(os.fsdecode, args))
        if shell or preexec_fn not in (None, take_terminal) or not _can_fork(argv, environ):
            super()._execute_child(
                args, executable, preexec_fn, close_fds, pass_fds, cwd, env, *rest
            )
            return
        streams = (pipes[0], pipes[3], pipes[5])
        descriptors = {number: number if fd == -1 else fd for number, fd in enumerate(streams)}
        descriptors |= {fd: fd for fd in pass_fds}
        folder = os.open(cwd or ".", os.O_PATH)
        umask = int(Path("/proc/self/status").read_text().split("Umask:")[1].split()[0], 8)
        request = (argv, environ, list(descriptors), umask, starts_session, bool(preexec_fn))
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection.connect(_server_address())
        socket.send_fds(connection, [pickle.dumps(request)], [folder, *descriptors.values()])
        self.pid = int(connection.recv(32))
        self._child_created = True
        _status_sockets[self.pid] = connection
        os.close(folder)
        self._close_pipe_fds(*pipes)

    def _internal_poll(self, *args, **options):
        if self.returncode is not None or self.pid not in _status_sockets:
            return super()._internal_poll(*args, **options)
        if self._waitpid_lock.acquire(blocking=False):
            pid, status = _waitpid(self.pid, os.WNOHANG)
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
            self._waitpid_lock.release()
        return self.returncode


def _waitpid(pid, options):
    connection = _status_sockets.get(pid)
    if connection is None:
        return _real_waitpid(pid, options)
    try:
        status = connection.recv(32, socket.MSG_DONTWAIT if options & os.WNOHANG else 0)
    except BlockingIOError:
        return 0, 0
    _status_sockets.pop(pid).close()
    return pid, int(status or 0)


def _can_fork(argv, environ):
    is_host = argv[:3] == _MODULE_PREFIX and argv[3].startswith("panepal.cli.")
    if argv[:1] != [_COMMAND] and not is_host and argv[:3] != SCRIPT_PREFIX:
        return False
    fits = max(len(_packed(argv)), len(_packed_environ(environ))) < _ROOM - len(sys.executable)
    return fits and _settings_in(environ) == _startup_settings


def _settings_in(environ):
    return {name: value for name, value in environ.items() if name.startswith(STARTUP_VARIABLES)}


def _packed(words):
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def _packed_environ(environ):
    return _packed(f"{name}={value}" for name, value in environ.items())


def _server_address():
    global _address
    with _starting:
        if _address is None:
            folder = tempfile.mkdtemp(prefix="panepal-forks-", dir="/tmp")
            _address = f"{folder}/socket"
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind(_address)
                listener.listen(128)
                server = subprocess.Popen(
                    [sys.executable, "-P", __file__, str(listener.fileno()), " " * _ROOM],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                    cwd="/",
                    env={**_startup_settings, "ROOM": " " * _ROOM},
                )
            atexit.register(shutil.rmtree, folder)
            atexit.register(server.communicate)
    return _address


def _serve(listener):
    """Runs until the test process, which holds the other end of standard input, has gone."""
    global _address
    _address = listener.getsockname()
    _import_everything()
    install()
    children = {}
    while 0 not in (ready := select.select([0, listener, *children], [], [])[0]):
        for source in ready:
            if source is listener:
                connection, _ = listener.accept()
                request, descriptors, _, _ = socket.recv_fds(connection, 4 * _ROOM, 16)
                pid = os.fork()
                if not pid:
                    _run(connection, descriptors, *pickle.loads(request))
                children[os.pidfd_open(pid)] = (pid, connection)
                for descriptor in descriptors:
                    os.close(descriptor)
            else:
                pid, connection = children.pop(source)
                os.close(source)
                with connection, suppress(ConnectionError):
                    connection.send(b"%d" % _real_waitpid(pid, 0)[1])


def _import_everything():
    gc.disable()
    package = importlib.import_module("panepal")
    for module in pkgutil.walk_packages(package.__path__, "panepal."):
        if not module.name.endswith("__main__") and ".a2a." not in module.name:
            importlib.import_module(module.name)
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    importlib.import_module("panepal.harness").load_harnesses(Path(os.devnull))
    gc.freeze()
    gc.enable()


def _run(connection, descriptors, argv, environ, numbers, umask, starts_session, takes_terminal):
    """Turns the forked child into what `exec` would have made of it. It never returns."""
    status = 1
    try:
        os.fchdir(descriptors[0])
        os.umask(umask)
        if starts_session:
            os.setsid()
        os.environ.clear()
        os.environ.update(environ)
        is_command = argv[0] == _COMMAND
        sys.argv = argv if is_command else argv[3:]
        sys.orig_argv = [sys.executable, *argv] if is_command else argv
        _show_in_process_table(sys.orig_argv, environ)
        connection.send(b"%d" % os.getpid())
        _keep_only(dict(zip(numbers, descriptors[1:], strict=True)))
        if takes_terminal:
            take_terminal()
        sys.stdin = sys.__stdin__ = _reopened(sys.stdin)
        sys.stdout = sys.__stdout__ = _reopened(sys.stdout)
        sys.stderr = sys.__stderr__ = _reopened(sys.stderr)
        if argv[:3] == SCRIPT_PREFIX:
            exec(argv[3], {"__name__": "__main__"})
        else:
            importlib.import_module("panepal.cli.main" if is_command else argv[3]).main()
        status = 0
    except SystemExit as exit:
        status = exit.code or 0
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        traceback.print_exc()
    finally:
        # This is Python's own way out, less the freeing of every module.
        with suppress(BaseException):
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _keep_only(descriptors):
    spare = max(descriptors) + 1
    copies = {number: fcntl.fcntl(fd, fcntl.F_DUPFD, spare) for number, fd in descriptors.items()}
    os.closerange(0, spare)
    for number, copy in copies.items():
        os.dup2(copy, number)
    os.closerange(spare, 2**30)


def _reopened(stream):
    """Python buffers a stream by the kind of file that it finds there."""
    fd = stream.fileno()
    by_line = fd == 2 or os.isatty(fd)
    options = {"encoding": stream.encoding, "errors": stream.errors, "newline": "\n"}
    return open(fd, stream.mode, 1 if by_line else -1, closefd=False, **options)


def _show_in_process_table(argv, environ):
    """panepal finds hosts by their arguments, and tells who is calling by the environment."""
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    argv_start, argv_end, environ_start, environ_end = map(int, fields[45:49])
    arguments = _packed(argv).rjust(argv_end - argv_start)
    variables = _packed_environ(environ).ljust(environ_end - environ_start, b"\0")
    ctypes.memmove(argv_start, arguments, argv_end - argv_start)
    ctypes.memmove(environ_start, variables, environ_end - environ_start)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
