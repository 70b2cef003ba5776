import argparse

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.mail.operations import directory


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_format_options(parser, "default: plain, a name and a time with a tab between")
    context.add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    summaries = directory.channels(context.connect(args, claim=False))
    rows = [
        (each.name, each.last_activity.isoformat() if each.last_activity else "(no messages)")
        for each in summaries
    ]
    if args.json:
        print_json([summary.to_json() for summary in summaries])
    elif not rows:
        warn("There are no channels yet.")
    elif args.format == "rich":
        width = max(len("CHANNEL"), *(len(name) for name, _ in rows))
        print(show.styled(f"{'CHANNEL':<{width}}  LAST ACTIVITY", 1, show.use_color(args.color)))
        print("\n".join(f"{name:<{width}}  {when}" for name, when in rows))
    else:
        print("\n".join(map("\t".join, rows)))
