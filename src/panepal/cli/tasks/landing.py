"""The commands that end a task: merge and discard."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from panepal.cli.output import warn
from panepal.cli.tasks.editor import edit_message
from panepal.cli.tasks.reaching import (
    add_task_argument,
    ask_tasks,
    follow_tasks,
    follow_until_done,
    reach_tasks,
)
from panepal.cli.team.launching import add_trust_option
from panepal.cli.team.lookup import ask_consent, environ_for_host, named_address
from panepal.config import load_settings
from panepal.errors import BadInput, PanepalError
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import landing, tasks
from panepal.team.record import load_record
from panepal.text import counted, one_line


def configure_merge(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser, is_optional=True)
    parser.add_argument("--all", action="store_true", help="land every task that is ready")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--squash", action="store_true", help="as one commit")
    how.add_argument("--pr", action="store_true", help="push, and open a pull request with gh")
    how.add_argument(
        "--ask-agent", action="store_true", help="have the agent fix a conflict or a failed check"
    )
    parser.add_argument(
        "-m", "--message", metavar="TEXT", help="the commit message (default: the agent's)"
    )
    parser.add_argument("-e", "--edit", action="store_true", help="edit the commit message")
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
    _check_merge_options(args)
    options = MergeOptions(
        squash=args.squash,
        message=args.message,
        no_check=args.no_check,
        include=tuple(args.include),
        exclude=tuple(args.exclude),
        into=args.into,
    )
    if not (args.pr or args.ask_agent):
        address = named_address(args)
        if (saved := load_record(address)) and Path(saved.project).is_dir():
            settings = load_settings(address.home, Path(saved.project), saved.flags)
            ask_consent(address.home, settings, trust=args.trust)
    if args.all:
        _merge_all(args, options)
        return
    if args.edit:
        options = replace(options, message=_edited_message(args))
    given = (args.task, environ_for_host(), options)
    if args.pr:
        # A script may be reading the address, so the steps do not go where it does.
        progress = sys.stderr if sys.stderr.isatty() else None
        print(one_line(follow_until_done(args, progress, tasks.open_pull_request, *given)))
    elif args.ask_agent:
        warn(follow_until_done(args, sys.stdout, tasks.hand_over_conflict, *given))
    else:
        warn(follow_until_done(args, sys.stdout, tasks.merge, *given))


def _check_merge_options(args: argparse.Namespace) -> None:
    if args.all == (args.task is not None):
        raise BadInput("Name one task to merge, or give --all for every task that is ready.")
    if args.message is not None and not args.message.strip():
        raise BadInput("The commit message is empty. Give some text, or leave out --message.")
    of_a_commit = ("message", "edit", "include", "exclude")
    of_one_task = (*of_a_commit, "into", "pr", "ask_agent")
    for name in of_one_task if args.all else of_a_commit if args.ask_agent else ():
        if getattr(args, name):
            why = "--all lands several tasks" if args.all else "--ask-agent lands nothing"
            raise BadInput(f"{why}. Leave out --{name.replace('_', '-')}.")


def _merge_all(args: argparse.Namespace, options: MergeOptions) -> None:
    with reach_tasks(args) as client:
        if not (ids := landing.ready_to_merge.ask(client)):
            warn("No task is ready to merge. See 'panepal tasks'.")
            return
        given = (ids, environ_for_host(), options)
        results = follow_tasks(client, ids, sys.stdout, landing.merge_all, *given)
    for result in results:
        warn(f"{result['task']}: {result['said']}")
    if left := [result["task"] for result in results if not result["has_landed"]]:
        raise PanepalError(
            f"Merged {len(results) - len(left)} of {counted(len(results), 'task')}. "
            f"Not merged: {', '.join(left)}."
        )


def _edited_message(args: argparse.Namespace) -> str:
    draft = ask_tasks(args, landing.draft_message, args.task)
    args.task = draft["id"]  # An agent's name may stand for another task by the time it is saved.
    return edit_message(args.message or draft["message"], Path(draft["project"]))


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
