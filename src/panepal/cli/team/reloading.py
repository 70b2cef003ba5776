"""Replaces a team's host with one of this installation, which reads the settings again."""

import argparse

from panepal.cli.context import home_of
from panepal.cli.output import warn
from panepal.cli.team.lookup import (
    add_team_argument,
    environ_for_host,
    is_running,
    named_address,
    refuse_channel_with_all,
)
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import await_successor, connect, try_connect
from panepal.ipc.installation import RELEASE


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--all", action="store_true", help="every running team")


def run(args: argparse.Namespace) -> int:
    refuse_channel_with_all(args)
    if not args.all:
        _reload(named_address(args))
        return 0
    status = 0
    running = list(filter(is_running, all_addresses(home_of(args))))
    if not running:
        warn("No team is running. See 'panepal ls'.")
    for address in running:
        try:
            _reload(address)
        except PanepalError as error:
            warn(f"{address.channel}: {error}")
            status = error.exit_status
    return status


def _reload(address: TeamAddress) -> None:
    with try_connect(address) or await_successor(address) or connect(address) as client:
        if not client.started:
            client.reload(environ_for_host())
        client.request("status", {})
    warn(f"Reloaded {address.channel!r} with panepal {RELEASE}.")
