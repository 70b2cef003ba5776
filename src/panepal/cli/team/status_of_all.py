"""`status --all`: what the window's overview shows."""

import argparse
import asyncio

from panepal.cli.context import home_of
from panepal.cli.output import print_json, print_table, warn
from panepal.text import one_line
from panepal.times import age_at
from panepal.views.all_teams import read_teams
from panepal.views.team_view import AgentView, needs_in

_HEADINGS = ("CHANNEL", "NAME", "STATE", "FOR", "TASK", "BRANCH", "LINES", "USAGE", "LAST ANSWER")


def print_all(args: argparse.Namespace) -> None:
    teams = asyncio.run(read_teams(home_of(args)))
    if args.json:
        print_json([team.to_overview_json() for team in teams])
        return
    if not teams:
        warn("No team is running. See 'panepal ls'.")
    if rows := [_row(team.channel, agent) for team in teams for agent in team.agents.values()]:
        print_table(_HEADINGS, rows)
    for team in teams:
        if team.trouble:
            print(f"Trouble: {team.channel}: {one_line(team.trouble)}")
        if team.is_paused:
            print(f"Paused: {team.channel}")
        for task in team.unheld_tasks:
            print(f"Task: {team.channel}: {one_line(task.title)} ({task.state})")
    for channel, need in needs_in(teams):
        print(f"Needs you: {channel}: {one_line(need.text)} ({age_at(need.since)})")


def _row(channel: str, agent: AgentView) -> list[object]:
    task = agent.open_task
    lines = f"+{task.added} -{task.removed}" if task and task.added is not None else None
    title = one_line(agent.task_title or "", 40)
    facts = (title, agent.branch, lines, agent.usage, one_line(agent.answer or "", 40))
    return [channel, agent.name, agent.status, age_at(agent.since), *(one or "-" for one in facts)]
