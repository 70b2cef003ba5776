import argparse

from panepal.cli.team.lookup import ask_team
from panepal.team.operations import lifecycle


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def run(args: argparse.Namespace) -> None:
    ask_team(args, lifecycle.remove, name=args.name)
