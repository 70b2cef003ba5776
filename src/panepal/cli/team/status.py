import argparse

from panepal.api.team import talk
from panepal.cli.output import print_json, print_table
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import add_team_argument, ask_team
from panepal.text import one_line

_COLUMNS = ("name", "harness", "state", "unread", "pid", "hold")


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    status = ask_team(args, talk.status)
    if args.json:
        print_json(status)
        return
    rows = [["-" if one[key] is None else one[key] for key in _COLUMNS] for one in status["agents"]]
    print_table([key.upper() for key in _COLUMNS], rows)
    notes = [
        ("Paused", status["pause_reason"]),
        ("Play", status["play"]),
        ("Trouble", status["trouble"]),
        *(("Needs you", text) for text in status["needs_you"]),
    ]
    for heading, text in notes:
        if text:
            print(f"{heading}: {one_line(text)}")
