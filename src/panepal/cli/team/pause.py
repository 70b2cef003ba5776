import argparse

from panepal.agents.operations import talk
from panepal.cli.team.lookup import add_team_argument, ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    ask_team(args, talk.pause)
