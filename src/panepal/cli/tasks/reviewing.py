"""The commands that judge a task's change: diff, comment, approve and check."""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

import msgspec

from panepal.cli.context import home_of
from panepal.cli.mail.options import count, text_of
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks, follow_until_done, reach_tasks
from panepal.cli.team import launching
from panepal.cli.team.lookup import ask_consent, named_address
from panepal.config import load_settings
from panepal.errors import BadInput
from panepal.git.changes import DIFF, change_between, decrypting
from panepal.git.command import Git
from panepal.paths import project_root
from panepal.tasks.model import Comment
from panepal.tasks.operations import attempts, review
from panepal.tasks.snapshots import store_of, with_store
from panepal.text import counted, visible

_PLACE = re.compile(r"(?P<path>.+):(?P<line>\d{1,17})(?:-(?P<end>\d{1,17}))?", re.DOTALL)


def configure_diff(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument(
        "--stat", action="store_true", help="list only the files and their line counts"
    )
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--turn", metavar="N", type=count, help="only what that turn changed")
    part.add_argument("--against", metavar="TASK", help="how it differs from that task, as a rival")
    add_json_option(parser)


def run_diff(args: argparse.Namespace) -> None:
    if args.turn is not None or args.against is not None:
        found = ask_tasks(args, attempts.find_span, args.task, args.turn, args.against)
        span = msgspec.convert(found, attempts.Span)
        git = with_store(Git(Path(span.folder)), *map(Path, span.stores))
        if args.json:
            files = [vars(file) for file in change_between(git, span.base, span.tree).files]
            texts = {"prompt": span.prompt, "answer": span.answer}
            print_json({"base": span.base, "tree": span.tree, "files": files} | texts)
        else:
            _print_patch(git, span.base, span.tree, only_stat=args.stat)
        return
    address = named_address(args)
    task = ask_tasks(args, review.find_change, args.task)
    if args.json:
        print_json(task)
        return
    git = with_store(Git(Path(task["folder"])), store_of(address.home, address.channel, task["id"]))
    _print_patch(git, task["base"], task["tree"], only_stat=args.stat)
    for file in task["files"]:
        if file["is_only_named"]:
            warn(f"Not shown, as it is new and over 5 MB, or a repository: {file['path']}")


def _print_patch(git: Git, base: str, tree: str, *, only_stat: bool) -> None:
    # What goes to a pipe must stay a patch that applies.
    git, decrypt = decrypting(git) if sys.stdout.isatty() else (git, ())
    form = ["--stat"] if only_stat else ["--patch", "--binary", *decrypt]
    with git.with_config("core.quotePath=false").stream(*DIFF, *form, base, tree) as patch:
        if sys.stdout.isatty():
            sys.stdout.writelines(visible(os.fsdecode(line)) for line in patch)
        else:
            shutil.copyfileobj(patch, sys.stdout.buffer)


def configure_comment(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument(
        "place",
        nargs="?",
        metavar="FILE:LINE",
        help="from the project's root; FILE:3-9 for a range; none for a plan",
    )
    parser.add_argument("text", nargs="*", metavar="TEXT", help="an empty text removes the comment")
    parser.add_argument("--test", metavar="PATH", help="a test that you have added, which shows it")
    parser.add_argument(
        "--send", action="store_true", help="send all of its comments as one message"
    )


def run_comment(args: argparse.Namespace) -> None:
    if args.text and (place := _PLACE.fullmatch(args.place)):
        end = int(place["end"]) if place["end"] else None
        comment = Comment(place["path"], int(place["line"]), text_of(args.text), end_line=end)
    elif args.place:  # The host takes this only for a plan.
        comment = Comment("", 0, text_of([args.place, *args.text]))
    elif args.test or not args.send:
        raise BadInput("A comment needs a place and a text, as in: src/tax.py:12 'Round here'.")
    with reach_tasks(args) as client:
        if args.place:
            review.set_comment.ask(client, args.task, comment, args.test)
        if args.send:
            sent = review.send_comments.ask(client, args.task)
            warn(f"Sent {counted(sent, 'comment')}.")
        else:
            warn(f"Saved. To send all comments, run 'panepal comment {args.task} --send'.")


def configure_approve(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)


def run_approve(args: argparse.Namespace) -> None:
    if sent := ask_tasks(args, review.approve, args.task):
        warn(f"It is not approved, since you had {counted(sent, 'comment')}. Those were sent.")


def configure_check(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    launching.add_trust_option(parser)
    add_json_option(parser)


def run_check(args: argparse.Namespace) -> int:
    home = home_of(args)
    ask_consent(home, load_settings(home, project_root(Path.cwd())), trust=args.trust)
    check = follow_until_done(args, None, review.check, args.task)["check"]
    if args.json:
        print_json(check)
    elif check is None:
        warn("This project has no check, so the task goes on without one.")
    else:
        print(visible(check["output"]))
        warn(f"The check {'passed' if check['passed'] else 'failed'}.")
    return 0 if check is None or check["passed"] else 1
