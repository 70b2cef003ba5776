import argparse

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, print_table, warn
from panepal.mail.operations import directory
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help="words of an address or profile")
    parser.add_argument("--present", action="store_true", help="only those that are running")
    options.add_common(parser)


def run(args: argparse.Namespace) -> None:
    found = directory.agents(context.connect(args, claim=False), " ".join(args.query))
    agents = [agent for agent in found if agent.present or not args.present]
    if args.json:
        print_json([agent.to_json() for agent in agents])
    elif not agents:
        warn("No agent matches." if args.query or args.present else "No agent has joined yet.")
    else:
        rows = [
            (
                agent.address,
                "present" if agent.present else "offline",
                show.last_active(agent),
                agent.harness or "",
                one_line(", ".join(agent.offers), 60),
            )
            for agent in agents
        ]
        print_table(("AGENT", "PRESENCE", "ACTIVE", "HARNESS", "OFFERS"), rows)
