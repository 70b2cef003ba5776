"""`inbox`, `read` and `ack`: the caller's unread mail."""

import argparse
import sys
from collections.abc import Sequence

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.operations import history, mailbox


def configure_inbox(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=options.count, metavar="N", help="only the oldest N")
    options.add_common(parser)
    options.add_filters(parser)


def run_inbox(args: argparse.Namespace) -> None:
    batch = mailbox.unread(options.joined(args), args.limit, only=options.filters(args))
    if args.json:
        print_json([message.to_json() for message in batch.messages])
    else:
        show.print_list(list(batch.messages))
        if not batch.messages and not batch.has_more:
            warn("No unread mail.")
    if batch.has_more:
        is_cut_by_hub = args.limit is None or len(batch.messages) < args.limit
        warn(f"There is more mail. {'Read these' if is_cut_by_hub else 'Raise --limit'} to see it.")
    show.warn_if_paused(batch.pause)


def configure_read(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: all unread mail")
    parser.add_argument("--limit", type=options.count, metavar="N", help="only the oldest N")
    parser.add_argument("--attachment", help="write this attachment to stdout")
    options.add_common(parser)
    options.add_filters(parser)


def run_read(args: argparse.Namespace) -> None:
    mail = options.joined(args)
    if args.attachment:
        if not args.id:
            raise BadInput("--attachment needs the message's ID.")
        sys.stdout.buffer.write(history.attachment(mail, args.id, args.attachment))
        return
    one = history.get(mail, args.id) if args.id else None
    batch = mailbox.take(mail, args.limit, id=args.id, only=options.filters(args))
    ids = [message.id for message in batch.messages]
    try:
        _print(args, mail.caller.name, [one] if one else batch.messages)
    except BaseException:
        mailbox.put_back(mail, ids)
        raise
    mailbox.mark_read(mail, ids)
    if batch.has_more and args.limit is None:
        warn("There is more mail. Run this command again to see it.")
    show.warn_if_paused(batch.pause)


def _print(args: argparse.Namespace, name: str, messages: Sequence[Message]) -> None:
    if args.json:
        print_json([message.to_json() for message in messages])
    elif not messages:
        warn("No unread mail.")
    else:
        home = context.home_of(args)
        color = show.use_color()
        for message in messages:
            show.print_message(message, name, home, color)
    sys.stdout.flush()


def configure_ack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    options.add_common(parser)


def run_ack(args: argparse.Namespace) -> None:
    mail = options.joined(args)
    mailbox.mark_read(mail, [history.get(mail, id).id for id in args.ids])
    if args.json:
        print_json({"ok": True})
