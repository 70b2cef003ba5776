import argparse
import time

import psutil

from panepal.cli.output import warn
from panepal.cli.team.finding import add_team_argument, is_running, named_address, reach_team
from panepal.host.leftovers import end_leftovers

_HOST_ENDS_WITHIN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    address = named_address(args)
    if not is_running(address) and end_leftovers(address):
        warn(f"The host of {address.channel!r} had died. What it left running is now ended.")
        return
    with reach_team(args) as client:
        host_pid = client.call("stop")
    _wait_for_exit(host_pid)
    warn(f"Stopped {address.channel!r}. Bring it back: panepal resume {address.channel}")


def _wait_for_exit(pid: int) -> None:
    deadline = time.monotonic() + _HOST_ENDS_WITHIN
    try:
        host = psutil.Process(pid)
        while host.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        return
