import argparse
from pathlib import Path

from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.consent import ask_consent
from panepal.cli.team.launching import add_trust_option
from panepal.cli.team.lookup import ask_team, named_address
from panepal.config import load_settings
from panepal.tasks.record import tasks_path
from panepal.team.operations import lifecycle
from panepal.team.record import load_record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="do not resume its own conversation")
    add_trust_option(parser)


def run(args: argparse.Namespace) -> None:
    address = named_address(args)
    if saved := load_record(address):
        settings = load_settings(address.home, Path(saved.project), saved.flags)
        ask_consent(address.home, settings, trust=args.trust)
    # A host ends with its last agent, though a task may still need its own.
    ask = ask_tasks if tasks_path(address).exists() else ask_team
    ask(args, lifecycle.restart, name=args.name, fresh=args.fresh)
