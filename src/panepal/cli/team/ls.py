import argparse
import asyncio
from contextlib import suppress
from typing import Any

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import PanepalError
from panepal.ipc.address import all_addresses
from panepal.ipc.client import connect
from panepal.ipc.live_hosts import LiveHost, live_hosts
from panepal.team.record import load_record
from panepal.views.all_teams import read_teams
from panepal.views.operations import overview
from panepal.views.team_view import TeamView

_HEADINGS = ("CHANNEL", "STATE", "AGENTS", "PROJECT", "NEEDS YOU")


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    hosts = {host.address.channel: host for host in live_hosts(home)}
    running = {team.channel: team for team in asyncio.run(read_teams(home))}
    found: dict[str, dict[str, Any]] = {}
    for address in all_addresses(home):
        try:
            record = load_record(address)
        except PanepalError as error:
            warn(str(error))
            continue
        if record and record.seats:
            is_running = address.channel in hosts or address.channel in running
            names = [seat.name for seat in record.seats]
            found[address.channel] = _team(address.channel, is_running, names, record.project)
    for channel, host in hosts.items():
        if channel not in found and (agents := _agents_of(host)) != []:
            found[channel] = _team(channel, True, agents or [], host.project)
    teams = [
        team | {"needs_you": _count(team, running.get(channel))}
        for channel, team in sorted(found.items())
    ]
    if args.json:
        print_json(teams)
    elif teams:
        print_table(_HEADINGS, [_row(team) for team in teams])
    else:
        warn("No teams yet. Try 'panepal demo'.")


def _team(channel: str, running: bool, agents: list[str], project: str) -> dict[str, Any]:
    return {"channel": channel, "running": running, "agents": agents, "project": project}


def _count(team: dict[str, Any], summary: TeamView | None) -> int | None:
    """None if its host does not tell."""
    if not team["running"]:
        return 0
    return len(summary.needs) if summary and not summary.trouble else None


def _agents_of(host: LiveHost) -> list[str] | None:
    """For a team whose record is gone or damaged. None if its host does not tell."""
    with suppress(PanepalError), connect(host.address) as client:
        return [agent["name"] for agent in overview.status.ask(client)["agents"]]
    return None


def _row(team: dict[str, Any]) -> tuple[str, ...]:
    state = "running" if team["running"] else "stopped"
    needs = "?" if team["needs_you"] is None else str(team["needs_you"] or "")
    return team["channel"], state, ", ".join(team["agents"]), team["project"], needs
