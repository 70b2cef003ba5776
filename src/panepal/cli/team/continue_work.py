import argparse

from panepal.agents.operations import turns
from panepal.cli.team.lookup import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def run(args: argparse.Namespace) -> None:
    ask_team(args, turns.continue_work, args.name)
