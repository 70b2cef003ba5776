"""Options that several mail commands share."""

import argparse
import sys

from panepal.cli import context
from panepal.cli.parser import add_as_option, add_json_option
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail import Channel, MailFilter
from panepal.mail.defaults import named_channel
from panepal.mail.fileformat import MAX_FILE_BYTES, TOO_LARGE
from panepal.mail.message import SOURCES
from panepal.mail.times import parse_duration, parse_time


def add_common(parser: argparse.ArgumentParser) -> None:
    add_as_option(parser)
    add_json_option(parser)


def opened(args: argparse.Namespace) -> tuple[Channel, str]:
    """For a command that writes, and so need not wait for the channel to be indexed."""
    return context.open_channel(args, index=False), context.name_of(args)


def joined(args: argparse.Namespace) -> tuple[Channel, str]:
    """A name joins a channel when it first runs a mail command there."""
    channel, name = opened(args)
    context.catch_up(channel, name)
    return channel, name


def require_channel(args: argparse.Namespace) -> None:
    """For commands that only look: a misspelt channel must not be made, and shown as empty."""
    channel = context.open_channel(args, create=False)
    if named_channel(args.channel) and not channel.exists():
        known = [summary.name for summary in channel.channels()]
        hint = did_you_mean(channel.name, known) or " See 'panepal list-channels'."
        raise NotFound(f"There is no channel {channel.name!r}.{hint}")


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 18):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("only messages")
    group.add_argument("--from", "--sender", dest="sender", metavar="ADDRESS")
    group.add_argument("--subject", metavar="TEXT", help="whose subject has this text")
    group.add_argument("--label")
    group.add_argument("--thread", help="its name, or the id of a message in it")
    group.add_argument("--source", choices=SOURCES)
    group.add_argument("--since", metavar="WHEN", help="a date, a time, or an age such as 2h")
    group.add_argument("--until", metavar="WHEN")
    group.add_argument("--ttl", metavar="DURATION", help="that expire within this time")
    group.add_argument("--requests", action="store_true", help="that are requests")


def filters(args: argparse.Namespace) -> MailFilter:
    return {
        "sender": args.sender,
        "subject": args.subject,
        "label": args.label,
        "thread": args.thread,
        "source": args.source,
        "since": parse_time(args.since) if args.since else None,
        "until": parse_time(args.until, end_of_day=True) if args.until else None,
        "expires_within": parse_duration(args.ttl) if args.ttl else None,
        "requests_only": args.requests,
    }


def add_format_options(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--format", choices=("plain", "rich"), help=default)
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto")


def text_of(words: list[str]) -> str:
    """The words, or stdin for `-`."""
    if words != ["-"]:
        return " ".join(words)
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(TOO_LARGE)
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput("The input is not UTF-8 text. Convert it, or use --attach.") from error
