import argparse

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, print_table, warn
from panepal.mail.model.units import parse_duration
from panepal.mail.operations import reservations


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns", nargs="*", metavar="PATTERN", help="from the project's root; none lists"
    )
    parser.add_argument("--release", action="store_true", help="end these, or all of your own")
    parser.add_argument("--ttl", metavar="DURATION", default="1h", help="default: 1h")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    mail = context.connect(args)
    if args.release:
        reservations.release_files(mail, args.patterns)
    elif args.patterns:
        for other in reservations.reserve(mail, args.patterns, parse_duration(args.ttl)):
            warn(f"{other.holder} has reserved {other.pattern} too. Agree with them.")
    held = reservations.reservations(mail)
    if args.json:
        print_json([one.to_json() for one in held])
    elif held:
        rows = [(one.pattern, one.holder, f"{one.until.astimezone():%a %H:%M}") for one in held]
        print_table(("PATTERN", "HOLDER", "UNTIL"), rows)
    else:
        warn("No files are reserved.")
