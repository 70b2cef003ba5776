"""`send` and `reply`."""

import argparse
import os
import re
import sys

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail.model.message import SOURCES, STATUSES
from panepal.mail.model.types import SendOptions, UnreadFollowUp
from panepal.mail.model.units import parse_duration
from panepal.mail.operations import mailbox
from panepal.mail.store.attachments import check_count, upload_from
from panepal.names import HUMAN


def configure_send(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help="'-' reads stdin")
    parser.add_argument("--to", metavar="ADDRESS", help="NAME, CHANNEL/NAME, all or any")
    parser.add_argument("--subject")
    parser.add_argument("--label", action="append", default=[], help="add a label; repeatable")
    parser.add_argument("--thread", help="a thread's name, or the id of a message in it")
    parser.add_argument("--source", choices=SOURCES, help="where the text came from")
    parser.add_argument(
        "--attach", action="append", default=[], metavar="FILE", help="attach a file; up to 3"
    )
    parser.add_argument("--request", action="store_true", help="keep it open until it is answered")
    parser.add_argument("--key", help="send only once for this key")
    parser.add_argument(
        "--ttl", metavar="DURATION", help="expire if still unread, such as after 30m"
    )
    parser.add_argument("--no-wake", action="store_true", help="do not wake the recipients")
    parser.add_argument("--force", action="store_true", help="send even to an unknown recipient")
    parser.add_argument("--interrupt", action="store_true", help="interrupt the recipient first")
    options.add_common(parser)


def run_send(
    args: argparse.Namespace, in_reply_to: str | None = None, status: str | None = None
) -> None:
    body = options.text_of(args.text)
    check_count(len(args.attach))
    project = None if context.name_of(args) == HUMAN else context.project_of_agent()
    given = SendOptions(
        in_reply_to=in_reply_to,
        reply_to_sender=True,
        status=status,
        to=args.to,
        subject=args.subject,
        labels=args.label,
        thread=args.thread,
        source=args.source,
        attachments=[upload_from(os.path.abspath(path), project) for path in args.attach],
        request=args.request,
        key=args.key,
        ttl=parse_duration(args.ttl) if args.ttl else None,
        wake=not args.no_wake,
        force=args.force,
    )
    mail = context.connect(args)
    name = mail.caller.name
    if args.interrupt:
        from panepal.cli.team.steering import interrupt_addressees

        interrupt_addressees(args, mail, body, given)
    try:
        sent = mailbox.send(mail, body, given)
    except UnreadFollowUp as refused:
        if args.json:
            print_json([message.to_json() for message in refused.follow_ups])
        else:
            for message in refused.follow_ups:
                show.print_message(message, name, context.home_of(args), show.use_color())
        sys.stdout.flush()
        mailbox.mark_read(mail, [message.id for message in refused.follow_ups])
        raise
    if args.json:
        print_json(sent.message.to_json() | {"duplicate": sent.duplicate})
    else:
        print(sent.message.id)
    if not sent.addressees and (sent.message.recipient or "").endswith("/all"):
        warn("No agent has joined that channel, and agents that join later will not get this.")
    if not args.to and not in_reply_to and (mention := re.match(r"\s*@([\w:/-]*\w)", body)):
        warn(f"This went to everyone. To write to one agent, use --to {mention[1]}.")
    if name != HUMAN:
        show.warn_if_paused(sent.pause)


def configure_reply(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    configure_send(parser)
    parser.add_argument("--status", choices=STATUSES, help="report, but keep the request open")


def run_reply(args: argparse.Namespace) -> None:
    run_send(args, args.id, args.status)
