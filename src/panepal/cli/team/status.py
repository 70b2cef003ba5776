"""The commands that report on a team's agents: status and turns."""

import argparse
from datetime import datetime
from typing import Any

import msgspec

from panepal.agents import turn_log
from panepal.agents.operations import turns
from panepal.agents.turns.model import Turn, Usage
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import (
    add_team_argument,
    ask_team,
    named_address,
    refuse_channel_with_all,
)
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import reach_running
from panepal.names import check_agent_name
from panepal.team.record import load_record
from panepal.text import one_line, visible
from panepal.views.operations import overview

_COLUMNS = ("name", "harness", "state", "unread", "pid", "turn", "usage", "hold")


def configure_status(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--all", action="store_true", help="every agent of every running team")
    add_json_option(parser)


def run_status(args: argparse.Namespace) -> None:
    refuse_channel_with_all(args)
    if args.all:
        from panepal.cli.team.all_teams import print_all  # asyncio is slow to import.

        print_all(args)
        return
    status = ask_team(args, overview.status)
    if args.json:
        print_json(status)
        return
    rows = [_row(agent) for agent in status["agents"]]
    print_table([key.upper() for key in _COLUMNS], rows)
    notes = [
        ("Paused", status["pause_reason"]),
        ("Play", status["play"]),
        ("Team", _usage(status["usage"])),
        ("Budget", status["budget_usd"] and f"${status['budget_usd']:g}"),
        ("Trouble", status["trouble"]),
        *(("Needs you", text) for text in status["needs_you"]),
    ]
    for heading, text in notes:
        if text:
            print(f"{heading}: {one_line(text)}")


def _row(agent: dict[str, Any]) -> list[object]:
    turn = agent["turn"]
    since = turn and f"{turn['state']} {datetime.fromisoformat(turn['since']).astimezone():%H:%M}"
    shown = agent | {"turn": since, "usage": _usage(agent["usage"])}
    return ["-" if shown[key] is None else shown[key] for key in _COLUMNS]


def _usage(usage: dict[str, Any] | None) -> str | None:
    if usage is None:
        return None
    cost = usage["cost_usd"]
    return str(Usage(usage["input_tokens"], usage["output_tokens"], 0, cost or 0, cost is None))


def configure_turns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "-n", "--limit", type=int, default=50, metavar="N", help="the last N; default: 50"
    )
    add_json_option(parser)


def run_turns(args: argparse.Namespace) -> None:
    if args.limit < 1:
        raise BadInput(f"--limit must be at least 1, not {args.limit}.")
    address = named_address(args)
    name = check_agent_name(args.name)
    found = turn_log.read_turns(
        turn_log.log_path(address, name), args.limit, _running(address, name)
    )
    if not found:
        _check_known(address, name)
    if args.json:
        print_json([one.to_json() for one in found])
    elif found:
        print("\n\n".join(visible(one.to_text()) for one in found))
    else:
        warn(f"{name} has no turns yet.")


def _running(address: TeamAddress, name: str) -> Turn | None:
    if not (client := reach_running(address)):
        return None
    with client:
        running: Turn | None = msgspec.convert(turns.running_turn.ask(client, name), Turn | None)
    return running


def _check_known(address: TeamAddress, name: str) -> None:
    record = load_record(address)
    names = [agent.name for agent in record.seats] if record else []
    if name not in names:
        hint = did_you_mean(name, names) or " See 'panepal ls'."
        raise NotFound(f"Channel {address.channel!r} has no turns for {name!r}.{hint}")
