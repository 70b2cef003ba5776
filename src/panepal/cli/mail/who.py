"""`agents`, `whois`, `register`, `list-channels` and `flow`: who is on which channel."""

import argparse
import shutil

from panepal.cli import context
from panepal.cli.mail import options, show
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput
from panepal.mail.model.types import ProfileChanges
from panepal.mail.operations import directory, history
from panepal.mail.service.exporting.flow import text_rows
from panepal.names import HUMAN
from panepal.text import one_line


def configure_agents(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="*", metavar="QUERY", help="words to find in addresses and profiles"
    )
    parser.add_argument("--present", action="store_true", help="only running agents")
    options.add_common(parser)


def run_agents(args: argparse.Namespace) -> None:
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


def configure_whois(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="NAME", help="NAME or CHANNEL/NAME")
    options.add_common(parser)


def run_whois(args: argparse.Namespace) -> None:
    agent = directory.whois(context.connect(args, claim=False), args.address)
    if args.json:
        print_json(agent.to_json())
    else:
        show.print_agent(agent)


def configure_register(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--harness")
    parser.add_argument("--model")
    parser.add_argument("--offers", action="append", help="repeatable")
    parser.add_argument("--needs", action="append", help="repeatable")
    parser.add_argument("--charter", metavar="TEXT", help="the agent's purpose")
    parser.add_argument(
        "--public",
        action=argparse.BooleanOptionalAction,
        help="let connected workspaces see this profile and write to the agent",
    )
    options.add_common(parser)


def run_register(args: argparse.Namespace) -> None:
    name = context.name_of(args)
    profile = {key: vars(args)[key] for key in ("harness", "model", "offers", "needs", "charter")}
    profile["public"] = args.public
    if name == HUMAN and any(profile.values()):
        raise BadInput("Only an agent has a profile. Name it with --as.")
    mail = context.connect(args)
    context.catch_up(mail)
    directory.register(mail, ProfileChanges(**profile))
    if args.json:
        bare = {"address": f"{mail.channel}/{name}", "channel": mail.channel, "name": name}
        print_json(bare if name == HUMAN else directory.whois(mail, name).to_json())
    elif name == HUMAN:
        warn(f"You have joined {mail.channel}.")
    else:
        show.print_agent(directory.whois(mail, name))


def configure_list_channels(parser: argparse.ArgumentParser) -> None:
    options.add_format_options(parser, "default: plain, with tab-separated name and time")
    context.add_workspace_option(parser)
    add_json_option(parser)


def run_list_channels(args: argparse.Namespace) -> None:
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


_CYAN = 36


def configure_flow(parser: argparse.ArgumentParser) -> None:
    options.add_common(parser)


def run_flow(args: argparse.Namespace) -> None:
    options.require_channel(args)
    mail = context.connect(args, claim=False)
    traffic = history.traffic(mail) if mail.exists() else []
    if args.json:
        print_json([vars(pair) for pair in traffic])
    elif not traffic:
        warn(f"There are no messages on {mail.channel} yet.")
    else:
        for route, bar in text_rows(traffic, shutil.get_terminal_size().columns):
            print(route, show.styled(bar, _CYAN, show.use_color()))
