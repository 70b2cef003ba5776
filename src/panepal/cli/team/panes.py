"""The commands on one pane: capture, keys, explain, remove and restart."""

import argparse
import sys
from pathlib import Path

from panepal.agents.operations import panes
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.launching import add_trust_option
from panepal.cli.team.lookup import ask_consent, ask_team, named_address, reach_team
from panepal.config import load_settings
from panepal.tasks.record import tasks_path
from panepal.team.operations import lifecycle
from panepal.team.record import load_record
from panepal.text import one_line


def configure_capture(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--ansi", action="store_true", help="keep colours and styles")
    parser.add_argument("--history", action="store_true", help="include the scrollback")
    add_json_option(parser)


def run_capture(args: argparse.Namespace) -> None:
    parts: list[str] = []
    take = parts.append if args.json else sys.stdout.write
    with reach_team(args) as client:
        arguments = panes.capture.bind(args.name, args.ansi, args.history)
        client.request(panes.capture.name, arguments, on_text=take)
    if args.json:
        print_json({"name": args.name.lower(), "lines": "".join(parts).split("\n")})
    else:
        print()


def configure_keys(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("keys", nargs="*", metavar="KEY", help="text, or a name: Enter, C-c, Up")
    parser.add_argument("-l", "--literal", action="store_true", help="type key names as plain text")
    parser.epilog = "Put -- before a key that starts with a dash."
    parser.set_defaults(passed_on=[])


def run_keys(args: argparse.Namespace) -> None:
    words = [*args.keys, *args.passed_on]
    ask_team(args, panes.keys, name=args.name, words=words, literal=args.literal)


def configure_explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    add_json_option(parser)


def run_explain(args: argparse.Namespace) -> None:
    facts = ask_team(args, panes.explain, name=args.name)
    if args.json:
        print_json(facts)
        return
    for key, value in facts.items():
        shown = "-" if value is None else one_line(str(value)) or "(empty)"
        print(f"{key.replace('_', ' '):<14}{shown}")


def configure_remove(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def run_remove(args: argparse.Namespace) -> None:
    ask_team(args, lifecycle.remove, name=args.name)


def configure_restart(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="start a new conversation")
    add_trust_option(parser)


def run_restart(args: argparse.Namespace) -> None:
    address = named_address(args)
    if saved := load_record(address):
        settings = load_settings(address.home, Path(saved.project), saved.flags)
        ask_consent(address.home, settings, trust=args.trust)
    # A host ends with its last agent, though a task may still need its own.
    ask = ask_tasks if tasks_path(address).exists() else ask_team
    ask(args, lifecycle.restart, name=args.name, fresh=args.fresh)
