import argparse
from typing import Any

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.finding import all_addresses, is_running
from panepal.errors import PanepalError
from panepal.host.record import load_record


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    teams: list[dict[str, Any]] = []
    for address in all_addresses(home_of(args)):
        try:
            record = load_record(address)
        except PanepalError as error:
            warn(str(error))
            continue
        if record and record.seats:
            teams.append(
                {
                    "channel": address.channel,
                    "running": is_running(address),
                    "agents": [seat.name for seat in record.seats],
                    "project": record.project,
                }
            )
    if args.json:
        print_json(teams)
    elif teams:
        print_table(("CHANNEL", "STATE", "AGENTS", "PROJECT"), [_row(team) for team in teams])
    else:
        warn("No teams yet. Try 'panepal demo'.")


def _row(team: dict[str, Any]) -> tuple[str, ...]:
    state = "running" if team["running"] else "stopped"
    return team["channel"], state, ", ".join(team["agents"]), team["project"]
