"""Finds hosts and keepers in the process table, for when a socket or a home is of no help."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from panepal.ipc.address import HOST_MODULE, KEEPER_MODULE, TeamAddress

# On macOS, psutil can raise SystemError for a process that it may not read.
_UNREADABLE = (psutil.Error, OSError, SystemError)


@dataclass(frozen=True)
class LiveHost:
    process: psutil.Process
    address: TeamAddress
    """As the host was started. The home may have moved since."""
    project: str

    @property
    def is_alive(self) -> bool:
        return self._status() not in (None, psutil.STATUS_ZOMBIE)

    @property
    def is_suspended(self) -> bool:
        return self._status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)

    def signal(self, number: int) -> None:
        """psutil checks the start time first, so a pid that was reused is left alone."""
        with suppress(psutil.NoSuchProcess):
            self.process.send_signal(number)

    def serves(self, home: Path) -> bool:
        if self.address.home.resolve() == home.resolve():
            return True
        # The lock that a host holds open moves with its home.
        lock = TeamAddress(home.resolve(), self.address.channel).lock
        with suppress(*_UNREADABLE):
            return lock.exists() and any(Path(f.path) == lock for f in self.process.open_files())
        return False

    def _status(self) -> str | None:
        with suppress(*_UNREADABLE):
            return self.process.status() if self.process.is_running() else None
        return None


def live_hosts(home: Path, channel: str | None = None) -> list[LiveHost]:
    return _running(HOST_MODULE, home, channel)


def live_keepers(home: Path, channel: str | None = None) -> list[LiveHost]:
    """Their `project` is empty."""
    return _running(KEEPER_MODULE, home, channel)


def _running(module: str, home: Path, channel: str | None) -> list[LiveHost]:
    found = filter(None, (_with_pid(pid, module) for pid in psutil.pids()))
    return [one for one in found if channel in (None, one.address.channel) and one.serves(home)]


def _with_pid(pid: int, module: str) -> LiveHost | None:
    with suppress(*_UNREADABLE, ValueError, KeyError, TypeError):
        if os.getsid(pid) == pid:  # Each leads its own session.
            process = psutil.Process(pid)
            *_, word, handed_over = process.cmdline()
            if word == module and process.uids().real == os.getuid():
                options = json.loads(handed_over)
                address = TeamAddress(Path(options["home"]), options["channel"])
                return LiveHost(process, address, options.get("project", ""))
    return None
