import argparse
import sys
from collections.abc import Sequence

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.operations import history, mailbox


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: all unread mail")
    parser.add_argument("--limit", type=options.count, metavar="N", help="only the oldest N")
    parser.add_argument("--attachment", help="write this attachment to stdout")
    options.add_common(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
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
        warn("There is more. Run this again to get it.")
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
