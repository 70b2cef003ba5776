import argparse

from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail.operations import mailbox


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=options.count, metavar="N", help="only the oldest N")
    options.add_common(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    batch = mailbox.unread(options.joined(args), args.limit, only=options.filters(args))
    if args.json:
        print_json([message.to_json() for message in batch.messages])
    else:
        show.print_list(list(batch.messages))
        if not batch.messages and not batch.has_more:
            warn("No unread mail.")
    if batch.has_more:
        is_cut_by_hub = args.limit is None or len(batch.messages) < args.limit
        warn(f"There is more. {'Read these' if is_cut_by_hub else 'Raise --limit'} to see it.")
    show.warn_if_paused(batch.pause)
