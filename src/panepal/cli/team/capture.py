import argparse

from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.team.finding import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--ansi", action="store_true", help="keep colours and styles")
    parser.add_argument("--history", action="store_true", help="start with the scrollback")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    screen = ask_team(args, "capture", name=args.name, ansi=args.ansi, history=args.history)
    if args.json:
        print_json({"name": args.name.lower(), "lines": screen.split("\n")})
    else:
        print(screen)
