import argparse
import os
import shutil
import sys
from pathlib import Path

from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, reach_tasks
from panepal.cli.team.lookup import named_address
from panepal.git.changes import DIFF, decrypting
from panepal.git.command import Git
from panepal.tasks.operations import review
from panepal.tasks.snapshots import store_of, with_store
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("--stat", action="store_true", help="only the files and their counts")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    address = named_address(args)
    with reach_tasks(args) as client:
        task = review.find_change.ask(client, args.task)
    if args.json:
        print_json(task)
        return
    git = with_store(Git(Path(task["folder"])), store_of(address.home, address.channel, task["id"]))
    # What goes to a pipe must stay a patch that applies.
    git, decrypt = decrypting(git) if sys.stdout.isatty() else (git, ())
    form = ["--stat"] if args.stat else ["--patch", "--binary", *decrypt]
    span = task["base"], task["tree"]
    with git.with_config("core.quotePath=false").stream(*DIFF, *form, *span) as patch:
        if sys.stdout.isatty():
            sys.stdout.writelines(visible(os.fsdecode(line)) for line in patch)
        else:
            shutil.copyfileobj(patch, sys.stdout.buffer)
    for file in task["files"]:
        if file["is_only_named"]:
            warn(f"Not shown, as it is new and over 5 MB, or a repository: {file['path']}")
