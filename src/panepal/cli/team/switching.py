"""Reaches the team that a window wants its terminal to go to, and starts it if need be."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.cli.team.lookup import ask_consent, environ_for_host, is_running
from panepal.config import load_settings
from panepal.config.consent import awaiting_consent
from panepal.errors import BadInput, NotFound
from panepal.hub.client.joined import joined_name
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import Aim, Client, connect, connect_or_start
from panepal.paths import project_root
from panepal.team.operations import lifecycle
from panepal.team.view_state import Switch

PlainTerminal = Callable[[], AbstractContextManager[None]]
"""Gives the terminal back for a question."""


def reach(home: Path, switch: Switch, plain_terminal: PlainTerminal) -> Client:
    if switch.folder is not None:
        return _start_in(home, Path(switch.folder), plain_terminal)
    address = TeamAddress(home, switch.channel)
    if not switch.resumes:
        return connect(address)
    from panepal.team.record import load_record  # A start should not wait for this import.

    if not (record := load_record(address)):
        raise NotFound(f"Channel {address.channel!r} has no team to resume. See 'panepal ls'.")
    if not (project := Path(record.project)).is_dir():
        raise BadInput(
            f"{project} does not exist. If it has moved, run: "
            f"panepal resume {address.channel} --cwd ITS-FOLDER"
        )
    with ExitStack() as unless_done:
        client = unless_done.enter_context(_host(address, project, "resume", plain_terminal))
        lifecycle.resume.ask(client, environ_for_host())
        unless_done.pop_all()
    return client


def _start_in(home: Path, folder: Path, plain_terminal: PlainTerminal) -> Client:
    """As a bare `panepal` there would: the running team, the written one, or the launcher."""
    from panepal.mail.service.projects import project_channel

    project = project_root(folder)
    address = TeamAddress(home, project_channel(home, folder))
    if is_running(address):
        return connect(address)
    specs = with_hub_names(list(load_settings(home, project).agents), address, None)
    with ExitStack() as unless_done:
        aim: Aim = "start" if specs else "choose"
        client = unless_done.enter_context(_host(address, project, aim, plain_terminal))
        if specs:
            lifecycle.add.ask(client, specs, environ_for_host())
        unless_done.pop_all()
    return client


def _host(address: TeamAddress, project: Path, aim: Aim, plain_terminal: PlainTerminal) -> Client:
    settings = load_settings(address.home, project)
    if awaiting_consent(address.home, settings):
        with plain_terminal():
            ask_consent(address.home, settings, trust=False)
    return connect_or_start(address, environ_for_host(), project, aim)


def with_hub_names(
    specs: list[AgentSpec], address: TeamAddress, play: str | None
) -> list[AgentSpec]:
    """On a machine that has joined a hub, the tokens decide which names there are."""
    if joined_name(address.home, address.channel) is None:
        return specs
    if play:
        raise BadInput("Plays run only on the hub's own machine. Start it there, or drop --play.")
    named: list[AgentSpec] = []
    for spec in specs:
        taken = [one.name for one in (*specs, *named) if one.name]
        name = spec.name or joined_name(address.home, address.channel, spec.harness, taken)
        named.append(replace(spec, name=name))
    return named
