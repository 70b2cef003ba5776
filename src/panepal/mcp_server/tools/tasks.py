from collections.abc import Sequence
from typing import Annotated

from panepal.calls.operation import Doc
from panepal.errors import NotFound
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import Client, connect
from panepal.mail.model.types import Reservation
from panepal.mail.operations import reservations
from panepal.mcp_server import results
from panepal.mcp_server.results import Result
from panepal.mcp_server.tool import ToolCall, tool
from panepal.tasks.operations import tasks

LEADS_ONLY = ("assign_task", "list_tasks")
_SHOWN = (
    "id",
    "title",
    "agent",
    "state",
    "detail",
    "branch",
    "folder",
    "added",
    "removed",
    "overlaps",
)


@tool
def reserve_files(
    call: ToolCall,
    patterns: Annotated[
        Sequence[str], Doc("Paths or globs from the project root; none lists")
    ] = (),
    release: bool = False,
    ttl: float = 0,
) -> Result:
    """Tell others that you will edit these files. Advisory; ends with your task, or ttl seconds."""
    clashes: Sequence[Reservation] = ()
    if release:
        reservations.release_files(call.mail, patterns)
    elif patterns:
        clashes = reservations.reserve(call.mail, patterns, ttl or reservations.AN_HOUR)
    held = (
        one.to_json() | {"clashes": one in clashes} for one in reservations.reservations(call.mail)
    )
    return {"reservations": results.fitting(sorted(held, key=lambda one: not one["clashes"]))}


@tool
def assign_task(
    call: ToolCall,
    agent: Annotated[str, Doc("A running agent, any, or HARNESS or NAME=HARNESS for a new worker")],
    text: Annotated[str, Doc("The whole task, with a short title as its first line")],
    worktree: Annotated[
        bool, Doc("A fresh agent on its own branch, which the user merges")
    ] = False,
    after: Annotated[
        str, Doc("A task's id: wait until it is done, or merged if it has a branch")
    ] = "",
) -> Result:
    """Assign a task. Then end your turn: you get mail when it is done, blocked or has failed."""
    with _host(call) as host:
        return _shown(tasks.assign.ask(host, agent, text, {}, worktree, after or None))


@tool
def list_tasks(call: ToolCall) -> Result:
    """List the team's tasks, newest first, with their states and changes."""
    with _host(call) as host:
        return {"tasks": results.fitting(map(_shown, reversed(tasks.list_tasks.ask(host))))}


def _host(call: ToolCall) -> Client:
    if call.client.home is None:
        raise NotFound("Tasks need a team on this machine.")
    return connect(TeamAddress(call.client.home, call.mail.channel))


def _shown(task: Result) -> Result:
    return {key: task[key] for key in _SHOWN} | {"overlaps": task["overlaps"][:20]}
