import argparse

from panepal.agents.operations import panes
from panepal.cli.team.lookup import ask_team


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("keys", nargs="*", metavar="KEY", help="text, or a name: Enter, C-c, Up")
    parser.add_argument("-l", "--literal", action="store_true", help="type names as text too")
    parser.epilog = "Put -- before a key that starts with a dash."
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> None:
    words = [*args.keys, *args.passed_on]
    ask_team(args, panes.keys, name=args.name, words=words, literal=args.literal)
