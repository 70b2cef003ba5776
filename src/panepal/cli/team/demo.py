import argparse

from panepal.agent_spec import AgentSpec
from panepal.api.team import talk
from panepal.cli.context import home_of
from panepal.cli.team import launching
from panepal.demo import AGENTS, CHANNEL, HARNESS, TASK
from panepal.host.ipc.address import TeamAddress
from panepal.names import check_channel_name


def configure(parser: argparse.ArgumentParser) -> None:
    launching.add_start_options(parser)


def run(args: argparse.Namespace) -> int:
    address = TeamAddress(home_of(args), check_channel_name(args.channel or CHANNEL))
    # The demo has a folder of its own, so that no project's config has a say in it.
    with launching.reach_host(args, address, address.folder) as client:
        running = {agent["name"] for agent in talk.status.ask(client)["agents"]}
        if missing := [AgentSpec(HARNESS, name) for name in AGENTS if name not in running]:
            launching.add_agents(client, missing, TASK)
        return launching.show(args, client, AGENTS)
