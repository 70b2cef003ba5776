import argparse

from panepal.api.team import lifecycle
from panepal.cli.team.lookup import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="do not resume its own conversation")


def run(args: argparse.Namespace) -> None:
    ask_team(args, lifecycle.restart, name=args.name, fresh=args.fresh)
