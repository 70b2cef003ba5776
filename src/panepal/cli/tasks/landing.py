"""The commands that end a task: merge and discard."""

import argparse
import sys
from pathlib import Path

from panepal.cli.output import warn
from panepal.cli.tasks.reaching import add_task_argument, follow_until_done, reach_tasks
from panepal.cli.team.launching import add_trust_option
from panepal.cli.team.lookup import ask_consent, environ_for_host, named_address
from panepal.config import load_settings
from panepal.errors import BadInput
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import tasks
from panepal.team.record import load_record
from panepal.text import one_line


def configure_merge(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--squash", action="store_true", help="as one commit")
    how.add_argument("--pr", action="store_true", help="push, and open a pull request with gh")
    how.add_argument(
        "--ask-agent", action="store_true", help="have the agent fix a conflict or a failed check"
    )
    parser.add_argument(
        "-m", "--message", metavar="TEXT", help="the commit message (default: the task's text)"
    )
    parser.add_argument("--no-check", action="store_true", help="skip the check")
    parser.add_argument(
        "--include", metavar="PATH", action="append", default=[], help="land a file that was held"
    )
    parser.add_argument(
        "--exclude", metavar="PATH", action="append", default=[], help="leave a held file behind"
    )
    parser.add_argument("--into", metavar="BRANCH", help="make this the task's target")
    add_trust_option(parser)


def run_merge(args: argparse.Namespace) -> None:
    if args.ask_agent and (args.include or args.exclude):
        raise BadInput("--ask-agent lands nothing. Leave out --include and --exclude.")
    options = MergeOptions(
        squash=args.squash,
        message=args.message,
        no_check=args.no_check,
        include=tuple(args.include),
        exclude=tuple(args.exclude),
        into=args.into,
    )
    given = (args.task, environ_for_host(), options)
    if args.pr:
        # A script may be reading the address, so the steps do not go where it does.
        progress = sys.stderr if sys.stderr.isatty() else None
        print(one_line(follow_until_done(args, progress, tasks.open_pull_request, *given)))
    elif args.ask_agent:
        warn(follow_until_done(args, sys.stdout, tasks.hand_over_conflict, *given))
    else:
        address = named_address(args)
        if (saved := load_record(address)) and Path(saved.project).is_dir():
            settings = load_settings(address.home, Path(saved.project), saved.flags)
            ask_consent(address.home, settings, trust=args.trust)
        warn(follow_until_done(args, sys.stdout, tasks.merge, *given))


def configure_discard(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def run_discard(args: argparse.Namespace) -> None:
    with reach_tasks(args) as client:
        task = tasks.prepare_discard.ask(client, args.task)
        if not args.yes:
            lines = f"+{task['added']} -{task['removed']}"
            _ask(f"Discard {task['id']}, {task['title']!r} ({lines})?")
        print(one_line(tasks.discard.ask(client, task["id"], environ_for_host())))


def _ask(question: str) -> None:
    if not sys.stdin.isatty():
        raise BadInput("Nothing was discarded, as there is no terminal to confirm on. Add --yes.")
    print(f"{one_line(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput("Nothing was discarded.")
