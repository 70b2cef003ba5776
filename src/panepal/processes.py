"""Ends everything that a pane's program started, and nothing else."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

import psutil

from panepal.harness import SharedServices
from panepal.pane_mark import PANE_MARK

_ESCALATION = ((signal.SIGHUP, 1.5), (signal.SIGTERM, 1.0), *[(signal.SIGKILL, 1.0)] * 3)
# On macOS, psutil raises SystemError for some processes that it cannot inspect.
CANNOT_INSPECT = (psutil.Error, OSError, SystemError)
_PS_SECONDS = 5


def session_members(session: int) -> set[psutil.Process]:
    """Only safe while the session's leader holds its pid, or at the moment that it has ended."""
    members = set()
    for pid in psutil.pids():
        with suppress(*CANNOT_INSPECT):
            if os.getsid(pid) == session:
                members.add(psutil.Process(pid))
    return members


def end_processes(
    mark: str | None, shared: SharedServices, session: Iterable[psutil.Process] = ()
) -> list[str]:
    """Ends the session, whatever has the mark, and their descendants, but no shared service.

    Blocks, and returns a description of each process that is or may be left. psutil checks each
    start time first, so a pid that was reused is left alone.
    """
    search = _Search(mark, shared, set(session))
    family = search.family(search.session)
    for signal_number, patience in _ESCALATION:
        if not family:
            break
        for process in family:
            with suppress(*CANNOT_INSPECT):
                process.send_signal(signal_number)
                process.resume()
        deadline = time.monotonic() + patience
        while (family := set(filter(is_alive, family))) and time.monotonic() < deadline:
            time.sleep(0.01)
        family = search.family(family)
    unsure = filter(is_alive, search.unreadable - family)
    return [
        *sorted(map(_describe, family)),
        *sorted(f"{_describe(process)}, which could not be checked" for process in unsure),
    ]


def marked_processes(mark: str) -> set[psutil.Process]:
    return _Search(mark, SharedServices(), set()).family(set())


class _Search:
    def __init__(
        self, mark: str | None, shared: SharedServices, session: set[psutil.Process]
    ) -> None:
        self._mark = mark
        self._shared = shared
        self.session = session
        self.unreadable: set[psutil.Process] = set()

    def family(self, known: set[psutil.Process]) -> set[psutil.Process]:
        ours = _with_descendants(known | set(filter(self._is_marked, _all_processes())))
        # A service leaves the pane's session, since it has to outlive the terminal.
        services = set(filter(self._is_shared, ours - self.session))
        return ours - _with_descendants(services)

    def _is_marked(self, process: psutil.Process) -> bool:
        return bool(self._mark) and self._environment(process).get(PANE_MARK) == self._mark

    def _is_shared(self, process: psutil.Process) -> bool:
        command: list[str] = []
        with suppress(*CANNOT_INSPECT):
            command = process.cmdline()
        return self._shared.includes(command, self._environment(process))

    def _environment(self, process: psutil.Process) -> Mapping[str, str]:
        try:
            return environment_of(process)
        except OSError:
            self.unreadable.add(process)
            return {}


def environment_of(process: psutil.Process) -> Mapping[str, str]:
    """Empty if it has ended or is another user's. Raises OSError if it just cannot be read."""
    try:
        return process.environ()
    except (psutil.Error, OSError):
        return {}
    except SystemError:
        if not is_alive(process) or not _is_this_users(process):
            return {}
    try:
        return _environment_from_ps(process.pid)
    except subprocess.SubprocessError as error:
        raise OSError(str(error)) from error


def _environment_from_ps(pid: int) -> dict[str, str]:
    """A value is cut at its first blank, which does no harm to a mark."""
    argv = ["ps", "eww", "-o", "command=", "-p", str(pid)]
    shown = subprocess.run(argv, capture_output=True, check=True, timeout=_PS_SECONDS).stdout
    words = (word.partition("=") for word in os.fsdecode(shown).split())
    return {name: value for name, equals, value in words if equals}


def _all_processes() -> Iterable[psutil.Process]:
    for pid in psutil.pids():
        with suppress(*CANNOT_INSPECT):
            yield psutil.Process(pid)


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    family: set[psutil.Process] = set()
    for process in filter(is_alive, processes):
        if process not in family:
            family.add(process)
            with suppress(*CANNOT_INSPECT):
                family.update(process.children(recursive=True))
    return set(filter(is_alive, family))


def is_alive(process: psutil.Process) -> bool:
    with suppress(*CANNOT_INSPECT):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _is_this_users(process: psutil.Process) -> bool:
    with suppress(*CANNOT_INSPECT):
        return bool(process.uids().effective == os.geteuid())
    return False


def _describe(process: psutil.Process) -> str:
    with suppress(*CANNOT_INSPECT):
        return f"pid {process.pid} ({process.name()})"
    return f"pid {process.pid}"
