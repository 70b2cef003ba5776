import argparse

from panepal.api.mail import mailbox
from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, warn


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    told = mailbox.cancel(context.connect(args), args.id)
    if args.json:
        print_json({"ok": True, "told": told})
    else:
        warn(f"Cancelled, and told {', '.join(told)}." if told else "Cancelled.")
