import argparse

import msgspec

from panepal.agents import turn_log
from panepal.agents.operations import turns
from panepal.agents.turns.model import Turn
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import named_address
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import try_connect
from panepal.names import check_agent_name
from panepal.team.record import load_record
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "-n", "--limit", type=int, default=50, metavar="N", help="the last N; default: 50"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    if args.limit < 1:
        raise BadInput(f"--limit must be at least 1, not {args.limit}.")
    address = named_address(args)
    name = check_agent_name(args.name)
    found = turn_log.read_turns(
        turn_log.log_path(address, name), args.limit, _running(address, name)
    )
    if not found:
        _check_known(address, name)
    if args.json:
        print_json([one.to_json() for one in found])
    elif found:
        print("\n\n".join(visible(one.to_text()) for one in found))
    else:
        warn(f"{name} has no turns yet.")


def _running(address: TeamAddress, name: str) -> Turn | None:
    if not (client := try_connect(address)):
        return None
    with client:
        running: Turn | None = msgspec.convert(turns.running_turn.ask(client, name), Turn | None)
    return running


def _check_known(address: TeamAddress, name: str) -> None:
    record = load_record(address)
    names = [agent.name for agent in record.seats] if record else []
    if name not in names:
        hint = did_you_mean(name, names) or " See 'panepal ls'."
        raise NotFound(f"Channel {address.channel!r} has no turns for {name!r}.{hint}")
