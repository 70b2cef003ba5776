import argparse
import signal
import time
from collections.abc import Sequence
from contextlib import suppress

from panepal.cli.output import warn
from panepal.cli.team.lookup import add_team_argument, is_running, named_address, reach_team
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import HostUnresponsive, try_connect
from panepal.ipc.live_hosts import LiveHost, live_hosts
from panepal.ipc.protocol import Control
from panepal.team.operations import lifecycle
from panepal.team.saved_teams import end_leftovers

_HOST_ENDS_WITHIN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    address = named_address(args)
    if hosts := live_hosts(address.home, address.channel):
        report = _stop_hosts(address, hosts)
    elif not is_running(address) and (clean_up := end_leftovers(address)):
        _fail_if_any_left(clean_up.left, address)
        warn(f"The host of {address.channel!r} had died. Ended what it left running.")
        return
    else:  # There is no team, or its host is not in our process table, as from a container.
        with reach_team(args) as client:
            report = client.request(lifecycle.stop.name, {})
    if cut_off := report.get("cut_off"):
        warn(f"This cut off the turn of {', '.join(cut_off)}.")
    _fail_if_any_left(report.get("left", []), address)
    warn(f"Stopped {address.channel!r}. To start it again, run: panepal resume {address.channel}")


def _fail_if_any_left(left: Sequence[str], address: TeamAddress) -> None:
    if left:
        raise PanepalError(
            f"Stopped {address.channel!r}, but could not end {', '.join(dict.fromkeys(left))}. "
            "End them with kill, as the user that they run as."
        )


def _stop_hosts(address: TeamAddress, hosts: Sequence[LiveHost]) -> Control:
    """A channel has several hosts only if its home was deleted under the first."""
    report: Control = {}
    for host in hosts:
        host.signal(signal.SIGCONT)
        try:
            if client := try_connect(host.address):
                with client:
                    report = client.request(lifecycle.stop.name, {})
            if not client or report["result"] != host.process.pid:
                host.signal(signal.SIGTERM)
        except HostUnresponsive:
            host.signal(signal.SIGKILL)
        if not _ends(host):
            host.signal(signal.SIGKILL)
            _ends(host)
    # A host that was killed, or whose home has moved, could not note here that its panes ended.
    with suppress(PanepalError):
        if clean_up := end_leftovers(address):
            report["left"] = [*report.get("left", []), *clean_up.left]
    return report


def _ends(host: LiveHost) -> bool:
    deadline = time.monotonic() + _HOST_ENDS_WITHIN
    while host.is_alive and time.monotonic() < deadline:
        time.sleep(0.01)
    return not host.is_alive
