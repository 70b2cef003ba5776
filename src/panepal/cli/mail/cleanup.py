"""`cancel`, `prune` and `delete`."""

import argparse
from datetime import UTC, datetime, timedelta

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.lookup import environ_for_host, named_address
from panepal.errors import BadInput
from panepal.mail.model.units import parse_duration, show_size
from panepal.mail.operations import mailbox, upkeep
from panepal.mail.store.queries.prunable import PruneRule
from panepal.names import HUMAN
from panepal.tasks.operations import tasks
from panepal.tasks.record import load_tasks
from panepal.team.operations.deleting import delete_everywhere
from panepal.text import counted


def configure_cancel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    options.add_common(parser)


def run_cancel(args: argparse.Namespace) -> None:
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
        for task in load_tasks(named_address(args)).tasks
        if task.text and not task.attempt.has_ended and caller in (HUMAN, task.owner)
        if (id and task.id.startswith(id)) or (id == task.attempt.agent and task.attempt.is_open)
    ]
    return named[-1] if named and (len(named) == 1 or id not in named[-1]) else None


_LONGEST_AGE_SECONDS = 1000 * 365 * 86400


def configure_prune(parser: argparse.ArgumentParser) -> None:
    rule = parser.add_mutually_exclusive_group(required=True)
    rule.add_argument("--older-than", metavar="DURATION", help="such as 7d, 2h, 30m or 45s")
    rule.add_argument("--keep-last", type=options.count, metavar="N")
    rule.add_argument("--acknowledged-by-all", action="store_true")
    parser.add_argument(
        "--include-unread", action="store_true", help="include unread mail and open requests"
    )
    parser.add_argument("--delete", action="store_true", help="delete instead of moving to cold/")
    parser.add_argument(
        "--yes-i-am-sure", action="store_true", help="do it; the default is a dry run"
    )
    context.add_workspace_option(parser)
    add_json_option(parser)


def run_prune(args: argparse.Namespace) -> None:
    act = args.yes_i_am_sure
    if args.delete and not act:
        raise BadInput("--delete needs --yes-i-am-sure. Nothing was removed.")
    before = None
    if args.older_than is not None:
        seconds = min(parse_duration(args.older_than), _LONGEST_AGE_SECONDS)
        before = datetime.now(UTC) - timedelta(seconds=seconds)
    options.require_channel(args)
    mail = context.connect(args)
    context.catch_up(mail)
    rule = PruneRule(before, args.keep_last, args.include_unread)
    pruned = upkeep.prune(mail, rule, act, args.delete)
    if args.json:
        print_json({**vars(pruned), "dry_run": not act})
    else:
        print("".join(f"{id}.json\n" for id in pruned.ids), end="")
    count = counted(len(pruned.ids), "message")
    if not pruned.ids:
        warn("There is nothing to prune.")
    elif not act:
        warn(f"Dry run: would move {count} to cold/. Add --yes-i-am-sure to do it.")
    else:
        warn(f"Deleted {count}." if args.delete else f"Moved {count} to cold/.")
    if pruned.freed_bytes:
        warn(f"Freed {show_size(pruned.freed_bytes)} of unused attachments.")
    if pruned.spared:
        warn(
            f"Kept {counted(pruned.spared, 'unread or open message')}. Add --include-unread to "
            "prune those too."
        )


def configure_delete(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the full id, or all 8 digits of the short one")
    options.add_common(parser)


def run_delete(args: argparse.Namespace) -> None:
    options.require_channel(args)
    deleted = delete_everywhere(
        context.connect(args), context.home_of(args), args.id, environ_for_host()
    )
    if args.json:
        print_json(vars(deleted))
    warn(f"Deleted {deleted.id}. It may have been read already, so change any secret in it.")
    for sentence in deleted.remains:
        warn(sentence)
