import argparse
import shutil
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.cli.context import home_of
from panepal.cli.team import launching
from panepal.cli.team.paths import environ_for_host
from panepal.demo import AGENTS, CHANNEL, HARNESS, TASK
from panepal.demo.repository import reset_repository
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
    (writer, reviewer) = AGENTS
    with launching.reach_host(args, address, project) as client:
        running = {agent["name"] for agent in overview.status.ask(client)["agents"]}
        if writer not in running:
            _begin(client, project, writer)
        if reviewer not in running:
            launching.add_agents(client, [AgentSpec(HARNESS, reviewer)], None)
        return launching.show(args, client, AGENTS)


def _begin(client: Client, project: Path, writer: str) -> None:
    """With no git, there is still the talk."""
    environ = environ_for_host()
    has_git = shutil.which("git") is not None
    for task in tasks.list_tasks.ask(client):
        if (
            task["title"] == TASK
            and task["branch"]
            and task["state"] not in ("merged", "discarded")
        ):
            tasks.discard.ask(client, task["id"], environ)
    if has_git:
        reset_repository(project)
    tasks.assign.ask(client, f"{writer}={HARNESS}", TASK, environ, worktree=has_git)
