import argparse

from panepal.cli.team.finding import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="do not resume its own conversation")


def run(args: argparse.Namespace) -> None:
    ask_team(args, "restart", name=args.name, fresh=args.fresh)
