import argparse
from dataclasses import replace

from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail.operations import history


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help='words, or a "phrase"')
    parser.add_argument("--limit", type=options.count, default=50, metavar="N", help="default: 50")
    options.add_common(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    options.require_channel(args)
    mail = options.joined(args)
    only = replace(options.filters(args), query=" ".join(args.query))
    found = history.page(mail, args.limit + 1, whole=args.json, only=only)
    messages = [entry.message for entry in found[len(found) > args.limit :]]
    if args.json:
        print_json([message.to_json() for message in messages])
    else:
        show.print_list(messages)
        if not found:
            warn("No message matches.")
    if len(found) > args.limit:
        warn(f"These are the newest {args.limit} matches. Raise --limit for more.")
