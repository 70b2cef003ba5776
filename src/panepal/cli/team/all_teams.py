"""The commands that look at every team: ls, recap and `status --all`."""

import argparse
import asyncio
from contextlib import suppress
from typing import Any

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import add_team_argument, named_address, refuse_channel_with_all
from panepal.errors import NotFound, PanepalError
from panepal.ipc.address import all_addresses
from panepal.ipc.client import connect
from panepal.ipc.live_hosts import LiveHost, live_hosts, live_keepers
from panepal.mail.model.units import parse_time
from panepal.team.record import load_record
from panepal.text import one_line
from panepal.times import age_at
from panepal.views.all_teams import read_team, read_teams
from panepal.views.operations import overview
from panepal.views.recap import Recap, read_recap
from panepal.views.team_view import AgentView, TeamView, needs_in

_HEADINGS = ("CHANNEL", "STATE", "AGENTS", "PROJECT", "NEEDS YOU")
_AGENT_HEADINGS = (
    "CHANNEL",
    "NAME",
    "STATE",
    "FOR",
    "TASK",
    "BRANCH",
    "LINES",
    "USAGE",
    "LAST ANSWER",
)


def configure_ls(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run_ls(args: argparse.Namespace) -> None:
    home = home_of(args)
    hosts = {host.address.channel: host for host in live_hosts(home)}
    held = {keeper.address.channel for keeper in live_keepers(home)}
    running = {team.channel: team for team in asyncio.run(read_teams(home))}
    found: dict[str, dict[str, Any]] = {}
    for address in all_addresses(home):
        try:
            record = load_record(address)
        except PanepalError as error:
            warn(str(error))
            continue
        is_running = address.channel in (*hosts, *held, *running)
        if record and (record.seats or (record.shells and is_running)):
            names = [seat.name for seat in record.seats]
            found[address.channel] = _team(address.channel, is_running, names, record.project)
    for channel, host in hosts.items():
        if channel not in found and (agents := _agents_of(host)) != []:
            found[channel] = _team(channel, True, agents or [], host.project)
    teams = [
        team | {"needs_you": _count(team, running.get(channel))}
        for channel, team in sorted(found.items())
    ]
    if args.json:
        print_json(teams)
    elif teams:
        print_table(_HEADINGS, [_row(team) for team in teams])
    else:
        warn("No teams yet. Try 'panepal demo'.")


def _team(channel: str, running: bool, agents: list[str], project: str) -> dict[str, Any]:
    return {"channel": channel, "running": running, "agents": agents, "project": project}


def _count(team: dict[str, Any], summary: TeamView | None) -> int | None:
    """None if its host does not tell."""
    if not team["running"]:
        return 0
    return len(summary.needs) if summary and not summary.trouble else None


def _agents_of(host: LiveHost) -> list[str] | None:
    """For a team whose record is gone or damaged. None if its host does not tell."""
    with suppress(PanepalError), connect(host.address) as client:
        return [agent["name"] for agent in overview.status.ask(client)["agents"]]
    return None


def _row(team: dict[str, Any]) -> tuple[str, ...]:
    state = "running" if team["running"] else "stopped"
    needs = "?" if team["needs_you"] is None else str(team["needs_you"] or "")
    return team["channel"], state, ", ".join(team["agents"]), team["project"], needs


def configure_recap(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    parser.add_argument(
        "--since", metavar="TIME", help="such as 2h (default: since you last looked)"
    )
    parser.add_argument("--all", action="store_true", help="every team")
    add_json_option(parser)


def run_recap(args: argparse.Namespace) -> None:
    refuse_channel_with_all(args)
    since = None if args.since is None else max(parse_time(args.since).timestamp(), 0)
    recaps = _of_all_teams(args, since) if args.all else [_of_one_team(args, since)]
    if args.json:
        print_json([one.to_json() for one in recaps] if args.all else recaps[0].to_json())
    elif recaps:
        print("\n\n".join(map(_text, recaps)))
    else:
        warn("Nothing has happened in any team.")


def _of_one_team(args: argparse.Namespace, since: float | None) -> Recap:
    address = named_address(args)
    if not address.folder.is_dir():
        raise NotFound(f"Channel {address.channel!r} has never had a team. See 'panepal ls'.")
    return read_recap(address, asyncio.run(read_team(address)), since)


def _of_all_teams(args: argparse.Namespace, since: float | None) -> list[Recap]:
    home = home_of(args)
    recaps = []
    running = {team.channel: team for team in asyncio.run(read_teams(home))}
    for address in all_addresses(home):
        try:
            recaps.append(read_recap(address, running.get(address.channel), since))
        except PanepalError as error:
            warn(str(error))
    return [one for one in recaps if one.sections or one.channel in running]


def _text(recap: Recap) -> str:
    lines = [recap.title]
    for heading, rows in recap.sections:
        lines += [f"  {heading}", *(f"    {row}" for row in rows)]
    return "\n".join(lines if recap.sections else [f"{recap.title}: nothing has happened."])


def print_all(args: argparse.Namespace) -> None:
    teams = asyncio.run(read_teams(home_of(args)))
    if args.json:
        print_json([team.to_overview_json() for team in teams])
        return
    if not teams:
        warn("No team is running. See 'panepal ls'.")
    if rows := [
        _agent_row(team.channel, agent) for team in teams for agent in team.agents.values()
    ]:
        print_table(_AGENT_HEADINGS, rows)
    for team in teams:
        if team.trouble:
            print(f"Trouble: {team.channel}: {one_line(team.trouble)}")
        if team.is_paused:
            print(f"Paused: {team.channel}")
        for task in team.unheld_tasks:
            print(f"Task: {team.channel}: {one_line(task.title)} ({task.state})")
    for channel, need in needs_in(teams):
        print(f"Needs you: {channel}: {one_line(need.text)} ({age_at(need.since)})")


def _agent_row(channel: str, agent: AgentView) -> list[object]:
    task = agent.open_task
    lines = f"+{task.added} -{task.removed}" if task and task.added is not None else None
    title = one_line(agent.task_title or "", 40)
    facts = (title, agent.branch, lines, agent.usage, one_line(agent.answer or "", 40))
    return [channel, agent.name, agent.status, age_at(agent.since), *(one or "-" for one in facts)]
