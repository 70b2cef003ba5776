"""Starts a program as the leader of a new session, with a PTY as its controlling terminal.

The host has threads, so Python code between fork and exec could deadlock. `subprocess` runs none
there, but cannot set a controlling terminal. So it starts a bare interpreter, which does that and
then replaces itself with the program. A shell in that place would alter the environment.
"""

import fcntl
import marshal
import os
import struct
import subprocess
import sys
import termios
from collections.abc import Mapping, Sequence
from pathlib import Path

_IUTF8 = 0x4000  # The same on Linux and macOS; Python names it only from 3.13.

# It gets the command on stdin and the PTY as stdout, and reports a failure on stderr. It imports
# `posix` and `_signal` because `os` and `signal` would double its running time.
_LAUNCHER = f"""
import _signal, fcntl, marshal, posix, sys
argv, env = marshal.loads(sys.stdin.buffer.read())
report = posix.dup(2)
try:
    fcntl.ioctl(1, {termios.TIOCSCTTY}, 0)
    posix.dup2(1, 0)
    posix.dup2(1, 2)
    for number in range(1, _signal.NSIG):
        if _signal.getsignal(number) == _signal.SIG_IGN:
            _signal.signal(number, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    posix.execve(argv[0], argv, env)
except (OSError, ValueError) as error:
    posix.write(report, (getattr(error, "strerror", None) or str(error)).encode())
"""


def spawn_on_pty(
    argv: Sequence[str], env: Mapping[str, str], folder: Path, size: tuple[int, int]
) -> tuple[subprocess.Popen[bytes], int]:
    """Returns the running program and the PTY's master. `argv[0]` must be a path."""
    master, slave = os.openpty()
    try:
        set_size(master, *size)
        attributes = termios.tcgetattr(slave)
        attributes[0] |= _IUTF8
        termios.tcsetattr(slave, termios.TCSANOW, attributes)
        return _launch(argv, env, folder, slave), master
    except BaseException:
        os.close(master)
        raise
    finally:
        os.close(slave)


def set_size(master: int, cols: int, rows: int) -> None:
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def _launch(
    argv: Sequence[str], env: Mapping[str, str], folder: Path, slave: int
) -> subprocess.Popen[bytes]:
    variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    command = marshal.dumps(([os.fsencode(word) for word in argv], variables))
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _LAUNCHER],
        stdin=subprocess.PIPE,
        stdout=slave,
        stderr=subprocess.PIPE,
        cwd=folder,
        start_new_session=True,
    )
    assert process.stdin and process.stderr
    with process.stderr:
        with process.stdin:
            process.stdin.write(command)
        # A successful exec closes this pipe with nothing written to it.
        failure = process.stderr.read()
    if failure:
        process.wait()
        raise OSError(failure.decode(errors="replace").strip().splitlines()[-1])
    return process
