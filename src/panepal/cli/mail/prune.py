import argparse
from datetime import UTC, datetime, timedelta

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput
from panepal.mail.model.pruning import PruneRule
from panepal.mail.model.sizes import show_size
from panepal.mail.model.times import parse_duration
from panepal.mail.operations import upkeep

_LONGEST_AGE_SECONDS = 1000 * 365 * 86400


def configure(parser: argparse.ArgumentParser) -> None:
    rule = parser.add_mutually_exclusive_group(required=True)
    rule.add_argument("--older-than", metavar="DURATION", help="such as 7d, 2h, 30m or 45s")
    rule.add_argument("--keep-last", type=options.count, metavar="N")
    rule.add_argument("--acknowledged-by-all", action="store_true")
    parser.add_argument(
        "--include-unread", action="store_true", help="also unread mail and open requests"
    )
    parser.add_argument("--delete", action="store_true", help="instead of moving to cold/")
    parser.add_argument("--yes-i-am-sure", action="store_true", help="without it, a dry run")
    context.add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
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
    count = f"{len(pruned.ids)} message(s)"
    if not pruned.ids:
        warn("There is nothing to prune.")
    elif not act:
        warn(f"This dry run would move {count} to cold/. Add --yes-i-am-sure to do it.")
    else:
        warn(f"Deleted {count}." if args.delete else f"Moved {count} to cold/.")
    if pruned.freed_bytes:
        warn(f"Freed {show_size(pruned.freed_bytes)} of attachments that no message has any more.")
    if pruned.spared:
        warn(f"{pruned.spared} unread or open message(s) stay. --include-unread prunes them too.")
