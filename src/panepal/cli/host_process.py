"""The host's entry point: it wires a team to its store, its socket and the window."""

import gc

if __name__ == "__main__":
    gc.disable()  # The imports make many objects, and no garbage.

import asyncio
import importlib
import json
import logging
import os
import socket
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from panepal.agents.planning import HarnessCatalog
from panepal.calls.callers import HOST, PERSON, Caller
from panepal.calls.operation import declared_in
from panepal.cli.encoding import restart_in_utf8_if_ascii
from panepal.cli.output import warn
from panepal.demo import scripted_harness
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import keeper_state, listen
from panepal.ipc.connection import ClientConnection
from panepal.ipc.installation import successor_command
from panepal.ipc.operation import TeamOperation
from panepal.ipc.protocol import Control
from panepal.mail.operations.upkeep import pruning_in_background
from panepal.open_files import allow_open_files
from panepal.opening import ChannelSelection
from panepal.team.record import TeamRecord, load_record
from panepal.team.saved_teams import move_folders
from panepal.team.server import Host, take_over_full_collections
from panepal.team.team import Team, TeamSession
from panepal.team.view_state import ViewState
from panepal.views.alerts import send_alerts
from panepal.views.connection import TeamConnection

# A worker thread may keep the loop, and so a key, waiting for this long at a time.
_SWITCH_THREADS_SECONDS = 0.0005
_LOCK_IS_FREE_WITHIN = 5
# Each pane holds three, here and in the keeper. `select` cannot take a higher number than this.
_OPEN_FILES = 1024
OPERATIONS: dict[str, TeamOperation[TeamSession, ..., Any]] = {
    name: operation
    for part in ("agents", "tasks", "team", "views")
    for name, operation in declared_in(f"panepal.{part}.operations", TeamOperation).items()
}


def make_team(address: TeamAddress, options: dict[str, Any]) -> Team:
    record = load_record(address) or TeamRecord(options["project"])
    if keeper_state(address):  # The team is running, so its project and its settings stay.
        options = {"aim": "resume", "project": record.project, "flags": {}}
    if options["aim"] == "resume" or not os.path.isdir(record.project):
        move_folders(record, Path(options["project"]))
    if options["aim"] == "start":
        record.flags = {}
        record.view = ViewState()
    if options["aim"] != "resume":
        record.project = options["project"]
        # A new team must not find these switched off.
        for key in ("loop_guard", "budget", "hooks"):
            record.flags.pop(key, None)
    record.flags |= options["flags"]
    if "layout" in options["flags"]:
        record.view = replace(record.view, layout=None)
    if "theme" in options["flags"]:
        record.view = replace(record.view, theme=None)
    mail = ChannelSelection(address.home, address.channel).connect(warn, caller=HOST)
    mail.catch_up()
    scripted = scripted_harness()
    catalog = HarnessCatalog(address.home, {scripted.name: scripted})
    successor = successor_command(address, os.environ, record.project)
    return Team(address, mail, catalog, record, successor)


async def run_operation(
    team: Team, caller: Caller, name: str, arguments: object, report: Callable[[str], None]
) -> object:
    if name not in OPERATIONS:
        raise PanepalError(f"This team's host has no operation {name!r}. Run 'panepal reload'.")
    return await OPERATIONS[name].answer(TeamSession(team, caller, report), arguments)


async def open_window(team: Team, client: ClientConnection, terminal: Control) -> Control:
    """Textual is slow to import, and many hosts never show a window."""
    is_first = "panepal.window.app" not in sys.modules
    if is_first:
        gc.disable()
    try:
        await asyncio.to_thread(importlib.import_module, "panepal.window.app")
    finally:
        if is_first:
            gc.freeze()
            gc.enable()
    from panepal.window.app import show_window

    return await show_window(TeamConnection(team, PERSON), client, terminal)


async def serve(address: TeamAddress, listener: socket.socket, options: dict[str, Any]) -> None:
    # What is loaded by now stays for good; looking through it again would only stall keys.
    gc.freeze()
    take_over_full_collections()
    gc.enable()
    host = Host(address, options["project"], run_operation, open_window, [send_alerts])
    try:
        with pruning_in_background(address.home):
            is_successor = "lock" not in options
            await host.run(listener, lambda: make_team(address, options), is_successor=is_successor)
    except Exception:  # An orderly exit would free the locks that the keeper holds too.
        traceback.print_exc()
        os._exit(1)


def _listener(address: TeamAddress, options: dict[str, Any]) -> socket.socket:
    """A command hands over the lock and the socket. The keeper has neither."""
    if "lock" in options:
        for descriptor in (options["lock"], options["socket"]):
            os.set_inheritable(descriptor, False)
        return socket.socket(fileno=options["socket"])
    if not address.folder.is_dir():
        sys.exit(f"{address.folder} has been moved or deleted.")
    deadline = time.monotonic() + _LOCK_IS_FREE_WITHIN
    while address.try_lock() is None:
        if time.monotonic() > deadline:
            sys.exit(f"Another process holds {address.lock}.")
        time.sleep(0.01)
    return listen(address)


def main() -> None:
    restart_in_utf8_if_ascii()
    options = json.loads(sys.argv[1])
    address = TeamAddress(Path(options["home"]), options["channel"])
    allow_open_files(_OPEN_FILES)
    listener = _listener(address, options)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    sys.setswitchinterval(_SWITCH_THREADS_SECONDS)
    gc.disable()
    asyncio.run(serve(address, listener, options))


if __name__ == "__main__":
    main()
