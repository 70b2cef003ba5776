import argparse

from panepal.cli.context import open_channel
from panepal.cli.team.finding import add_team_argument, ask_team, is_running, named_address


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    if is_running(named_address(args)):
        ask_team(args, "unpause")
    else:  # A pause is a fact in the store, and outlives its team.
        open_channel(args).unpause()
