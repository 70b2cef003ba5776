import argparse

from panepal.cli.mail import options
from panepal.cli.output import print_json
from panepal.mail.operations import history, mailbox


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    mail = options.joined(args)
    mailbox.mark_read(mail, [history.get(mail, id).id for id in args.ids])
    if args.json:
        print_json({"ok": True})
