"""The `demo` command: two scripted agents, in a repository of their own."""

import argparse
from pathlib import Path

from panepal.cli.context import home_of
from panepal.cli.team import launching
from panepal.cli.team.lookup import environ_for_host
from panepal.demo import AGENTS, CHANNEL, HARNESS, TASK
from panepal.demo.script import reset_repository
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import Client
from panepal.names import check_channel_name
from panepal.paths import make_private_folder
from panepal.tasks.operations import tasks
from panepal.views.operations import overview


def configure(parser: argparse.ArgumentParser) -> None:
    launching.add_start_options(parser)


def run(args: argparse.Namespace) -> int:
    address = TeamAddress(home_of(args), check_channel_name(args.channel or CHANNEL))
    # The demo has a folder of its own, so that no project's config has a say in it.
    project = make_private_folder(address.folder / "demo")
    with launching.reach_host(args, address, project) as client:
        if AGENTS[0] not in {agent["name"] for agent in overview.status.ask(client)["agents"]}:
            _begin(client, project)
        return launching.show(args, client, AGENTS[:1])


def _begin(client: Client, project: Path) -> None:
    environ = environ_for_host()
    for task in tasks.list_tasks.ask(client):
        if (
            task["agent"] == AGENTS[0]
            and task["branch"]
            and task["state"] not in ("merged", "discarded")
        ):
            tasks.discard.ask(client, task["id"], environ)
    reset_repository(client.address.home, project)
    writer, reviewer = (f"{name}={HARNESS}" for name in AGENTS)
    tasks.assign.ask(client, writer, TASK, environ, reviewers=(reviewer,))
