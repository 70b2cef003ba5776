"""Tells who a process is from the pane that it descends from, whatever it says itself.

This stops accidents, not attacks: a program of the same user can leave its pane's family.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from panepal.calls.callers import PERSON, Caller, Role
from panepal.errors import NotAllowed
from panepal.ipc.address import HOST_MODULE, KEEPER_MODULE
from panepal.pane_mark import PANE_MARK, owner_of
from panepal.processes import CANNOT_INSPECT, environment_of


def caller_of(pid: int, home: Path) -> Caller:
    """Only this home's panes count, so that an agent can test a panepal of its own elsewhere."""
    if pid == 0:  # It is outside our pid namespace, where no pane of ours can put a process.
        return PERSON
    try:
        family = list(_lineage(psutil.Process(pid)))
    except CANNOT_INSPECT as error:
        raise NotAllowed("The host cannot tell who is calling. Run the command again.") from error
    # The oldest process has the mark as the pane was given it. A later one may have changed it.
    for process in reversed(family):
        with suppress(*CANNOT_INSPECT):
            environ = environment_of(process)
            panes_home = os.path.realpath(environ.get("PANEPAL_HOME", ""))
            if PANE_MARK in environ and panes_home == os.path.realpath(home):
                return _caller_in(environ)
    return PERSON


def _lineage(process: psutil.Process) -> Iterator[psutil.Process]:
    """It and its ancestors below any host or keeper. An orphan still has its session's leader."""
    session = os.getsid(process.pid)
    ancestors = [process, *process.parents()]
    for each in ancestors:
        with suppress(*CANNOT_INSPECT):
            if each.cmdline()[-2:-1] in ([HOST_MODULE], [KEEPER_MODULE]):
                return
        yield each
    if session and session not in (each.pid for each in ancestors):
        with suppress(*CANNOT_INSPECT):
            yield psutil.Process(session)


def _caller_in(environ: Mapping[str, str]) -> Caller:
    if (owner := owner_of(environ[PANE_MARK])) is None:
        return Caller(Role.AGENT, "unknown")
    if owner.kind == "person":
        return PERSON
    return Caller(Role.AGENT, owner.name, owner.channel, owner.kind == "yolo")
