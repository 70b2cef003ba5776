import argparse
import shutil

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.mail.operations import history
from panepal.mail.service.exporting.flow import text_rows

_CYAN = 36


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    options.require_channel(args)
    mail = context.connect(args, claim=False)
    traffic = history.traffic(mail) if mail.exists() else []
    if args.json:
        print_json([vars(pair) for pair in traffic])
    elif not traffic:
        warn(f"Nobody has written on {mail.channel} yet.")
    else:
        for route, bar in text_rows(traffic, shutil.get_terminal_size().columns):
            print(route, show.styled(bar, _CYAN, show.use_color()))
