import argparse
import sys

from panepal.cli.tasks.reaching import add_task_argument, reach_tasks
from panepal.cli.team.paths import environ_for_host
from panepal.errors import BadInput
from panepal.tasks.operations import tasks
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def run(args: argparse.Namespace) -> None:
    with reach_tasks(args) as client:
        task = tasks.prepare_discard.ask(client, args.task)
        if not args.yes:
            lines = f"+{task['added']} -{task['removed']}"
            _ask(f"Discard {task['id']}, {task['title']!r} ({lines})?")
        print(one_line(tasks.discard.ask(client, task["id"], environ_for_host())))


def _ask(question: str) -> None:
    if not sys.stdin.isatty():
        raise BadInput("Nothing was discarded, as there is no terminal to ask on. Add --yes.")
    print(f"{one_line(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput("Nothing was discarded.")
