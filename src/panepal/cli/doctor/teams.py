"""The saved teams, and the hosts that are running."""

from collections.abc import Iterator
from pathlib import Path

from panepal.cli.doctor.finding import Finding, Level, fault_from
from panepal.errors import NotFound, PanepalError
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import connect
from panepal.ipc.live_hosts import live_hosts
from panepal.team.operations import talk
from panepal.team.record import load_record


def check(home: Path) -> Iterator[Finding]:
    running = sorted({host.address.channel for host in live_hosts(home)})
    faults = []
    for address in all_addresses(home):
        try:
            load_record(address)
        except PanepalError as error:
            faults.append(fault_from("teams", error))
    for channel in running:
        try:
            with connect(TeamAddress(home, channel)) as client:
                talk.status.ask(client)
        except NotFound:
            continue  # It has stopped meanwhile.
        except PanepalError as error:
            faults.append(fault_from("teams", error))
    detail = f"Running: {', '.join(running)}." if running else "None is running."
    yield from faults or [Finding("teams", Level.OK, detail)]
