import argparse

from panepal.agents.operations import panes
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import ask_team
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    facts = ask_team(args, panes.explain, name=args.name)
    if args.json:
        print_json(facts)
        return
    for key, value in facts.items():
        shown = "-" if value is None else "(empty)" if value == "" else one_line(str(value))
        print(f"{key.replace('_', ' '):<14}{shown}")
