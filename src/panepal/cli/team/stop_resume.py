"""The commands that end a team and start it again: stop and resume."""

import argparse
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panepal.calls.callers import Caller
from panepal.cli.output import warn
from panepal.cli.team import launching
from panepal.cli.team.lookup import (
    absolute,
    add_team_argument,
    ask_consent,
    environ_for_host,
    is_running,
    named_address,
    reach_team,
)
from panepal.config import load_settings
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.harness import shared_services
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import HostLost, HostUnresponsive, try_connect
from panepal.ipc.live_hosts import LiveHost, live_hosts, live_keepers
from panepal.ipc.protocol import Control
from panepal.mail.operations import directory
from panepal.mail.service.defaults import named_channel
from panepal.mail.service.projects import move_project, project_channel
from panepal.opening import ChannelSelection
from panepal.paths import project_root
from panepal.processes import CANNOT_INSPECT, end_processes, session_members
from panepal.tasks.record import tasks_path
from panepal.team.operations import lifecycle
from panepal.team.record import TeamRecord, load_record
from panepal.team.saved_teams import end_leftovers, has_moved_to, restore_previous
from panepal.views.operations import overview

_HOST_ENDS_WITHIN = 20


def configure_stop(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)


def run_stop(args: argparse.Namespace) -> None:
    address = named_address(args)
    hosts = live_hosts(address.home, address.channel)
    if hosts or live_keepers(address.home, address.channel):
        report = _stop_hosts(address, hosts)
    elif not is_running(address) and (left := end_leftovers(address)) is not None:
        _fail_if_any_left(left, address)
        warn(f"The host of {address.channel!r} had died. Ended what it left running.")
        return
    else:  # There is no team, or its host is not in our process table, as from a container.
        with reach_team(args) as client:
            report = client.request(lifecycle.stop.name, {})
    if cut_off := report.get("cut_off"):
        warn(f"This cut off the turn of {', '.join(cut_off)}.")
    _fail_if_any_left(report.get("left", []), address)
    warn(f"Stopped {address.channel!r}. To start it again, run: panepal resume {address.channel}")


def _fail_if_any_left(left: Sequence[str], address: TeamAddress) -> None:
    if left:
        raise PanepalError(
            f"Stopped {address.channel!r}, but could not end {', '.join(dict.fromkeys(left))}. "
            "End them with kill, as the user that they run as."
        )


def _stop_hosts(address: TeamAddress, hosts: Sequence[LiveHost]) -> Control:
    """A channel has several hosts only if its home was deleted under the first."""
    report: Control = {}
    for host in hosts:
        host.signal(signal.SIGCONT)
        try:
            if client := try_connect(host.address):
                with client:
                    report = client.request(lifecycle.stop.name, {})
            if not client or report["result"] != host.process.pid:
                host.signal(signal.SIGTERM)
        except HostUnresponsive:
            _kill(host)
        except HostLost:  # It has crashed meanwhile, so its keeper is left.
            continue
        if not _ends(host):
            _kill(host)
            _ends(host)
    for as_started in {address, *(host.address for host in hosts)}:
        report["left"] = [*report.get("left", []), *_end_keepers(as_started)]
    # A host that was killed, or whose home has moved, could not note here that its panes ended.
    with suppress(PanepalError):
        if left := end_leftovers(address):
            report["left"] = [*report.get("left", []), *left]
    return report


def _kill(host: LiveHost) -> None:
    """Its keeper is held still first, or it would start another."""
    for keeper in live_keepers(host.address.home, host.address.channel):
        keeper.signal(signal.SIGSTOP)
    host.signal(signal.SIGKILL)


def _end_keepers(address: TeamAddress) -> list[str]:
    """For a keeper that no host has ended. Its children are the panes, and any new host."""
    left = []
    for keeper in live_keepers(address.home, address.channel):
        keeper.signal(signal.SIGSTOP)
        sessions = set()
        with suppress(*CANNOT_INSPECT):
            for child in keeper.process.children():
                sessions |= session_members(child.pid)
        keeper.signal(signal.SIGKILL)
        _ends(keeper)
        left += end_processes(None, shared_services(address.home), sessions)
    return left


def _ends(host: LiveHost) -> bool:
    deadline = time.monotonic() + _HOST_ENDS_WITHIN
    while host.is_alive and time.monotonic() < deadline:
        time.sleep(0.01)
    return not host.is_alive


def configure_resume(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument(
        "--previous", action="store_true", help="resume the team that this one replaced"
    )
    parser.add_argument("--cwd", metavar="DIR", help="where the project is, if it has moved")
    launching.add_start_options(parser)


def run_resume(args: argparse.Namespace) -> int:
    address = named_address(args)
    if not args.previous:
        return resume_team(args, address)
    replaced = restore_previous(address)
    try:
        _leave_channel(address, replaced)
        return resume_team(args, address)
    except PanepalError as error:
        told = PanepalError(f"{error} The earlier team is now the saved one, so drop --previous.")
        told.exit_status = error.exit_status
        raise told from error


def _leave_channel(address: TeamAddress, names: list[str]) -> None:
    selection = ChannelSelection(address.home, address.channel)
    for name in names:
        directory.leave_channel(selection.connect(warn, caller=Caller.named(name)))


def resume_team(args: argparse.Namespace, address: TeamAddress) -> int:
    here = project_root(Path(absolute(args.cwd or ".")))
    record = load_record(address)
    if not (record and record.seats) and not named_channel(args.channel):
        address, record = _moved_team(address.home, here) or (address, record)
    if not record or not (record.seats or tasks_path(address).exists()):
        raise NotFound(f"Channel {address.channel!r} has no team to resume. See 'panepal ls'.")
    project = _project_of(address, record, here, is_meant=bool(args.cwd))
    ask_consent(address.home, load_settings(address.home, project), trust=args.trust)
    with launching.reach_host(args, address, project, "resume") as client:
        names = lifecycle.resume.ask(client, environ_for_host())
        if project != Path(record.project):
            if _was_default_channel(address, Path(record.project)):
                move_project(address.home, address.channel, project)
            warn(f"The project has moved from {record.project} to {project}.")
        if args.detach:  # Otherwise the panes say it.
            for agent in overview.status.ask(client)["agents"]:
                if error := agent["start_error"]:
                    names.remove(agent["name"])
                    warn(f"{agent['name']} did not start. {error}")
                elif agent["cut_off"]:
                    warn(f"{agent['name']}'s last turn was cut off when the team stopped.")
        return launching.show(args, client, names)


def _was_default_channel(address: TeamAddress, project: Path) -> bool:
    return project_channel(address.home, project, claim=False) == address.channel


def _moved_team(home: Path, here: Path) -> tuple[TeamAddress, TeamRecord] | None:
    found = []
    for address in all_addresses(home):
        with suppress(PanepalError):  # Another team's damaged record is not this one's concern.
            record = load_record(address)
            if record and record.seats and has_moved_to(address, record, here):
                found.append((address, record))
    return found[0] if len(found) == 1 else None


def _project_of(address: TeamAddress, record: TeamRecord, here: Path, *, is_meant: bool) -> Path:
    if is_running(address):
        return Path(record.project)
    if is_meant and not here.is_dir():
        raise BadInput(f"The folder {here} does not exist. Check --cwd.")
    if is_meant or has_moved_to(address, record, here):
        return here
    folders = (record.project, *(seat.folder for seat in record.seats))
    if not any(Path(folder).is_dir() for folder in folders):
        raise BadInput(
            f"The project of {address.channel!r}, {record.project}, does not exist. "
            f"If it has moved, run: panepal resume {address.channel} --cwd ITS-FOLDER"
        )
    return Path(record.project)
