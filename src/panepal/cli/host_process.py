"""The host's entry point: it wires a team to its store, its socket and the window."""

import argparse
import asyncio
import gc
import json
import logging
import os
import socket
import sys
from pathlib import Path
from typing import Any

from panepal.cli.context import open_channel
from panepal.demo import scripted_harness
from panepal.host.address import Address
from panepal.host.casting import Catalog
from panepal.host.garbage import take_over_full_collections
from panepal.host.record import TeamRecord, View, load_record
from panepal.host.saved_teams import move_folders
from panepal.host.server import Host
from panepal.host.team import Team

# A worker thread may keep the loop, and so a key, waiting for this long at a time.
_SWITCH_THREADS_SECONDS = 0.0005


def make_team(address: Address, options: dict[str, Any]) -> Team:
    record = load_record(address) or TeamRecord(options["project"])
    if options["aim"] == "resume" or not os.path.isdir(record.project):
        move_folders(record, Path(options["project"]))
    if options["aim"] == "start":
        record.flags, record.view = {}, View()
    if options["aim"] != "resume":
        record.project = options["project"]
        record.flags.pop("loop_guard", None)  # A new team must not find the guard switched off.
    record.flags |= options["flags"]
    for key in {"layout", "theme"} & set(options["flags"]):
        setattr(record.view, key, None)
    channel = open_channel(argparse.Namespace(home=str(address.home), channel=address.channel))
    scripted = scripted_harness()
    return Team(address, channel, Catalog(address.home, {scripted.name: scripted}), record)


async def serve(options: dict[str, Any]) -> None:
    from panepal.window.session import show_window

    # What is loaded by now stays for good; looking through it again would only stall keys.
    gc.freeze()
    take_over_full_collections()
    gc.enable()
    address = Address(Path(options["home"]), options["channel"])
    listener = socket.socket(fileno=options["socket"])
    await Host(address, show_window).run(listener, lambda: make_team(address, options))


def main() -> None:
    options = json.loads(sys.argv[1])
    for descriptor in (options["lock"], options["socket"]):
        os.set_inheritable(descriptor, False)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    sys.setswitchinterval(_SWITCH_THREADS_SECONDS)
    gc.disable()
    asyncio.run(serve(options))


if __name__ == "__main__":
    main()
