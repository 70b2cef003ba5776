import argparse
from contextlib import suppress
from typing import Any

from panepal.api.team import talk
from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import is_running
from panepal.errors import PanepalError
from panepal.host.ipc.address import all_addresses
from panepal.host.ipc.client import connect
from panepal.host.ipc.live_hosts import LiveHost, live_hosts
from panepal.host.team.record import load_record


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    hosts = {host.address.channel: host for host in live_hosts(home)}
    found: dict[str, dict[str, Any]] = {}
    for address in all_addresses(home):
        try:
            record = load_record(address)
        except PanepalError as error:
            warn(str(error))
            continue
        if record and record.seats:
            running = address.channel in hosts or is_running(address)
            names = [seat.name for seat in record.seats]
            found[address.channel] = _team(address.channel, running, names, record.project)
    for channel, host in hosts.items():
        if channel not in found and (agents := _agents_of(host)) != []:
            found[channel] = _team(channel, True, agents or [], host.project)
    teams = [found[channel] for channel in sorted(found)]
    if args.json:
        print_json(teams)
    elif teams:
        print_table(("CHANNEL", "STATE", "AGENTS", "PROJECT"), [_row(team) for team in teams])
    else:
        warn("No teams yet. Try 'panepal demo'.")


def _team(channel: str, running: bool, agents: list[str], project: str) -> dict[str, Any]:
    return {"channel": channel, "running": running, "agents": agents, "project": project}


def _agents_of(host: LiveHost) -> list[str] | None:
    """For a team whose record is gone or damaged. None if its host does not tell."""
    with suppress(PanepalError), connect(host.address) as client:
        return [agent["name"] for agent in talk.status.ask(client)["agents"]]
    return None


def _row(team: dict[str, Any]) -> tuple[str, ...]:
    state = "running" if team["running"] else "stopped"
    return team["channel"], state, ", ".join(team["agents"]), team["project"]
