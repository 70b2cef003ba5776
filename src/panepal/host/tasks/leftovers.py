"""What a killed host may have left running for its tasks: a check, or the git of a merge."""

from contextlib import suppress
from pathlib import Path

import psutil

from panepal.harness import shared_services
from panepal.host.pty.processes import CANNOT_INSPECT, end_processes, environment_of
from panepal.host.tasks.record import TaskRecord

MERGE_MARK = "PANEPAL_MERGE"
"""The git of a merge has its task's id in this variable."""
_GIT_ENDS_WITHIN = 120


def end_check(record: TaskRecord, home: Path) -> None:
    if record.check_mark and not end_processes(record.check_mark, shared_services(home)):
        record.check_mark = None


def wait_for_git(record: TaskRecord) -> None:
    """It is not ended, since it may be halfway through the person's checkout."""
    running = []
    for process in psutil.process_iter():
        with suppress(*CANNOT_INSPECT):
            if process.name() == "git" and environment_of(process).get(MERGE_MARK) == record.id:
                running.append(process)
    psutil.wait_procs(running, _GIT_ENDS_WITHIN)
