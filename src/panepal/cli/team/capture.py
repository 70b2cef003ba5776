import argparse
import sys

from panepal.agents.operations import panes
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import reach_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--ansi", action="store_true", help="keep colours and styles")
    parser.add_argument("--history", action="store_true", help="start with the scrollback")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    parts: list[str] = []
    take = parts.append if args.json else sys.stdout.write
    with reach_team(args) as client:
        arguments = panes.capture.bind(args.name, args.ansi, args.history)
        take(client.request(panes.capture.name, arguments, on_text=take)["result"])
    if args.json:
        print_json({"name": args.name.lower(), "lines": "".join(parts).split("\n")})
    else:
        print()
