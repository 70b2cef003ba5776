import argparse

from panepal.cli.context import home_of
from panepal.cli.team import starting
from panepal.config import AgentPlan
from panepal.demo import AGENTS, CHANNEL, HARNESS, TASK
from panepal.host.address import Address
from panepal.names import check_channel_name


def configure(parser: argparse.ArgumentParser) -> None:
    starting.add_start_options(parser)


def run(args: argparse.Namespace) -> int:
    address = Address(home_of(args), check_channel_name(args.channel or CHANNEL))
    # The demo has a folder of its own, so that no project's config has a say in it.
    with starting.reach_host(args, address, address.folder) as client:
        running = {agent["name"] for agent in client.call("status")["agents"]}
        if missing := [AgentPlan(HARNESS, name) for name in AGENTS if name not in running]:
            starting.add_agents(client, missing, TASK)
        return starting.show(args, client, AGENTS)
