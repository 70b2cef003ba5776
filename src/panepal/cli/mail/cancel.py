import argparse

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.lookup import named_address
from panepal.mail.operations import mailbox
from panepal.names import HUMAN
from panepal.tasks.record import load_board
from panepal.team.operations import tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    if task := _task_named(args):
        told = ask_tasks(args, tasks.cancel_task, task)
    else:
        told = mailbox.cancel(context.connect(args), args.id)
    if args.json:
        print_json({"ok": True, "told": told})
    else:
        warn(f"Cancelled, and told {', '.join(told)}." if told else "Cancelled.")


def _task_named(args: argparse.Namespace) -> str | None:
    """A task may not have been sent yet, or have gone on in a later request."""
    id = args.id.strip().lower()
    caller = context.name_of(args)
    named = [
        task.id
        for task in load_board(named_address(args)).tasks
        if task.text and not task.ending and caller in (HUMAN, task.owner)
        if (id and task.id.startswith(id)) or (id == task.agent and not task.final_tree)
    ]
    return named[-1] if named and (len(named) == 1 or id not in named[-1]) else None
