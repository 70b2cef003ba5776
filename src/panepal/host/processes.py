"""Ends everything that a pane's program started, and nothing else."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from panepal.host.address import PANE_MARK

_ESCALATION = ((signal.SIGHUP, 1.5), (signal.SIGTERM, 1.0), *[(signal.SIGKILL, 1.0)] * 3)
_GONE_OR_FOREIGN = (psutil.Error, OSError)


def session_members(session: int) -> set[psutil.Process]:
    """Only safe while the session's leader holds its pid, or at the moment that it has ended."""
    members = set()
    for pid in psutil.pids():
        with suppress(*_GONE_OR_FOREIGN):
            if os.getsid(pid) == session:
                members.add(psutil.Process(pid))
    return members


def end_processes(mark: str, known: Iterable[psutil.Process] = ()) -> None:
    """Blocks. psutil checks each start time first, so a pid that was reused is left alone."""
    family = set(known)
    for signal_number, patience in _ESCALATION:
        family = _with_descendants(family | _marked(mark))
        if not family:
            return
        for process in family:
            with suppress(*_GONE_OR_FOREIGN):
                process.send_signal(signal_number)
                process.resume()
        deadline = time.monotonic() + patience
        while (family := set(filter(_is_alive, family))) and time.monotonic() < deadline:
            time.sleep(0.01)


def _marked(mark: str) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with suppress(*_GONE_OR_FOREIGN):
            process = psutil.Process(pid)
            if process.environ().get(PANE_MARK) == mark:
                found.add(process)
    return found


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    family: set[psutil.Process] = set()
    for process in filter(_is_alive, processes):
        if process not in family:
            with suppress(*_GONE_OR_FOREIGN):
                family.update([process], process.children(recursive=True))
    return set(filter(_is_alive, family))


def _is_alive(process: psutil.Process) -> bool:
    with suppress(*_GONE_OR_FOREIGN):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
