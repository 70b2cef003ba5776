import argparse

from panepal.cli.team.finding import add_team_argument, ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run(args: argparse.Namespace) -> None:
    ask_team(args, "pause")
