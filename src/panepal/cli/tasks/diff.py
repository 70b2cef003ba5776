import argparse
import os
import sys
from pathlib import Path

from panepal.api.team import review
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.git.changes import DIFF, change_between
from panepal.git.command import Git
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("--stat", action="store_true", help="only the files and their counts")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    task = ask_tasks(args, review.find_change, args.task)
    git, span = Git(Path(task["folder"])), (task["base"], task["tree"])
    if args.json:
        print_json(task | {"files": [vars(one) for one in change_between(git, *span).files]})
        return
    text = git.run(
        "-c",
        "core.quotePath=false",
        *DIFF,
        *(["--stat"] if args.stat else ["--patch", "--binary"]),
        *span,
    )
    if text and sys.stdout.isatty():
        print(visible(text))
    elif text:
        sys.stdout.buffer.write(os.fsencode(text) + b"\n")
