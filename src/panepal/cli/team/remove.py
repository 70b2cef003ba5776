import argparse

from panepal.cli.team.finding import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def run(args: argparse.Namespace) -> None:
    ask_team(args, "remove", name=args.name)
