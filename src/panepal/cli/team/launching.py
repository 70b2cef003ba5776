"""What the commands that start a team share: their options, the host, and then the window."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.cli.output import warn
from panepal.cli.team import relay
from panepal.cli.team.lookup import environ_for_host
from panepal.config import LAYOUTS
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import Aim, Client, connect_or_start
from panepal.team.operations import lifecycle


def add_start_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-d", "--detach", action="store_true", help="do not open the window")
    parser.add_argument("--layout", choices=("auto", *LAYOUTS))
    parser.add_argument("--theme", metavar="NAME")
    parser.add_argument(
        "--loop-guard",
        type=int,
        metavar="N",
        help="pause after N agent messages without one from you; 0 turns it off (default: 30)",
    )
    parser.add_argument(
        "--budget", type=float, metavar="USD", help="pause when the estimated cost reaches this"
    )
    parser.add_argument(
        "--no-hooks",
        dest="hooks",
        action="store_false",
        default=None,
        help="do not add hooks to the harnesses",
    )
    add_trust_option(parser)


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="allow the commands in the project's panepal.toml"
    )


def flags_of(args: argparse.Namespace) -> dict[str, object]:
    given = {
        key: getattr(args, key) for key in ("layout", "theme", "loop_guard", "budget", "hooks")
    }
    return {key: value for key, value in given.items() if value is not None}


@contextmanager
def reach_host(
    args: argparse.Namespace, address: TeamAddress, project: Path, aim: Aim = "start"
) -> Iterator[Client]:
    if not args.detach:
        relay.require_terminal(address, "Run it in a terminal, or add --detach.")
    with connect_or_start(address, environ_for_host(), project, aim, flags_of(args)) as client:
        if client.started and not args.detach:
            relay.suit_terminal(client)
        if not client.started and flags_of(args):
            warn("This team is already running, so its settings stay the same.")
        yield client


def add_agents(
    client: Client,
    specs: Sequence[AgentSpec],
    task: str | None,
    play: str | None = None,
    lead: str | None = None,
) -> list[str]:
    names = lifecycle.add.ask(client, list(specs), environ_for_host(), task, play, lead)
    if any(spec.worktree for spec in specs):
        from panepal.tasks.operations import review  # It is slow to import.

        with suppress(PanepalError):
            for note in review.worktree_notes.ask(client, names):
                warn(note)
    return names


def show(args: argparse.Namespace, client: Client, names: Sequence[str], solo: bool = False) -> int:
    if not args.detach:
        return relay.attach(client, solo=names[0] if solo else None)
    channel = client.address.channel
    warn(f"Running on {channel!r}: {', '.join(names)}. Open it: panepal attach --channel {channel}")
    return 0
