"""Reaches the team that a window wants its terminal to go to, and starts it if need be."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from panepal.cli.team.consent import ask_consent
from panepal.cli.team.lookup import is_running
from panepal.cli.team.paths import environ_for_host
from panepal.config import load_settings
from panepal.config.consent import awaiting_consent
from panepal.errors import BadInput, NotFound
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import Client, connect, connect_or_start
from panepal.paths import project_root
from panepal.team.operations import lifecycle
from panepal.team.record import load_record
from panepal.team.view_state import Switch

PlainTerminal = Callable[[], AbstractContextManager[None]]
"""Gives the terminal back for a question."""


def reach(home: Path, switch: Switch, plain_terminal: PlainTerminal) -> Client:
    if switch.folder is not None:
        return _start_in(home, Path(switch.folder), plain_terminal)
    address = TeamAddress(home, switch.channel)
    if not switch.resumes:
        return connect(address)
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
    from panepal.cli.team.hub_names import with_hub_names
    from panepal.mail.service.projects import project_channel

    project = project_root(folder)
    address = TeamAddress(home, project_channel(home, folder))
    if is_running(address):
        return connect(address)
    specs = with_hub_names(list(load_settings(home, project).agents), address, None)
    with ExitStack() as unless_done:
        aim = "start" if specs else "choose"
        client = unless_done.enter_context(_host(address, project, aim, plain_terminal))
        if specs:
            lifecycle.add.ask(client, specs, environ_for_host())
        unless_done.pop_all()
    return client


def _host(address: TeamAddress, project: Path, aim: str, plain_terminal: PlainTerminal) -> Client:
    settings = load_settings(address.home, project)
    if awaiting_consent(address.home, settings):
        with plain_terminal():
            ask_consent(address.home, settings, trust=False)
    options = {"project": str(project), "flags": {}, "aim": aim}
    return connect_or_start(address, options, environ_for_host())
