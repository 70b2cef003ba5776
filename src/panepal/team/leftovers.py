"""Cleans up after a host that was killed before it could end its panes."""

import os
from dataclasses import dataclass
from pathlib import Path

from panepal.harness import shared_services
from panepal.ipc.address import TeamAddress
from panepal.processes import end_processes
from panepal.team.record import TeamRecord, load_record, save_record


@dataclass(frozen=True)
class CleanUp:
    left: list[str]
    """The processes that could not be ended, each as "pid 12 (node)"."""


def end_marked(record: TeamRecord, home: Path) -> list[str]:
    """Returns the processes that are left."""
    left: list[str] = []
    for agent in record.seats:
        if agent.mark:
            survivors = end_processes(agent.mark, shared_services(home))
            left += survivors
            if not survivors:
                agent.mark = None
    return list(dict.fromkeys(left))


def end_leftovers(address: TeamAddress) -> CleanUp | None:
    """None unless the last host had left its team open."""
    if not address.folder.is_dir() or (lock := address.try_lock()) is None:
        return None
    try:
        record = load_record(address)
        if not record or not any(agent.mark for agent in record.seats):
            return None
        left = end_marked(record, address.home)
        save_record(address, record.encode())
        address.socket.unlink(missing_ok=True)
        return CleanUp(left)
    finally:
        os.close(lock)
