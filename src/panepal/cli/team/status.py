import argparse
from datetime import datetime
from typing import Any

from panepal.agents.turns.model import Usage
from panepal.cli.output import print_json, print_table
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import add_team_argument, ask_team, refuse_channel_with_all
from panepal.text import one_line
from panepal.views.operations import overview

_COLUMNS = ("name", "harness", "state", "unread", "pid", "turn", "usage", "hold")


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--all", action="store_true", help="every agent of every running team")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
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
