import argparse

from panepal.cli.team import relay
from panepal.cli.team.lookup import add_team_argument, reach_team


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument("--solo", metavar="NAME", help="show only this agent, with no frame")


def run(args: argparse.Namespace) -> int:
    with reach_team(args) as client:
        relay.require_terminal(client.address, "Run it in a terminal, or use 'panepal capture'.")
        return relay.attach(client, solo=args.solo and args.solo.lower())
