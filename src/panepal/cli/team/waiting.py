"""The parts of `wait` that need a host."""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

from panepal.agents.changes import LONGEST_WAIT
from panepal.agents.operations import turns
from panepal.cli.output import print_json
from panepal.cli.tasks.reaching import reach_tasks
from panepal.cli.team.lookup import reach_team
from panepal.errors import NotFound, PanepalError
from panepal.ipc.client import Client, HostLost
from panepal.tasks.operations import landing, tasks
from panepal.team.operations import lifecycle
from panepal.text import visible


def wait(args: argparse.Namespace, timeout: float | None) -> None:
    if args.play:
        _wait_for_play(args, timeout)
    elif args.task is not None:
        _wait_for_task(args, timeout)
    else:
        _wait_for_agent(args, timeout)


def _wait_for_task(args: argparse.Namespace, timeout: float | None) -> None:
    with reach_tasks(args) as client:
        landing.refresh_pull_requests.ask(client)
        task = _keep_asking(
            client,
            lambda seconds: tasks.wait_for_task.ask(client, args.task, seconds),
            timeout,
            f"{args.task} was not done",
        )
    if args.json:
        print_json(task)
    if task["state"] not in ("done", "merged"):
        why = f": {task['detail'].rstrip('.')}" if task["detail"] else ""
        raise PanepalError(f"Task {task['id']} is {task['state']}{why}.")


def _wait_for_agent(args: argparse.Namespace, timeout: float | None) -> None:
    until: turns.Until = args.until or "done"
    awaited = (
        f"{args.agent} showed no dialog" if until == "dialog" else f"{args.agent} was not done"
    )
    with reach_team(args) as client:
        found = _keep_asking(
            client,
            lambda seconds: turns.wait_for_agent.ask(client, args.agent, until, seconds),
            timeout,
            awaited,
        )
    name = found["name"]
    outcome = found["outcome"]
    turn = found["turn"] or {}
    if args.json:
        print_json(found)
    elif outcome == "done" and turn.get("answer"):
        print(visible(turn["answer"]))
    if outcome == "exited":
        raise PanepalError(f"{name} {found['ending']}. Run 'panepal restart {name}'.")
    if outcome in ("failed", "interrupted"):
        why = f"has stopped on {turn['error'].rstrip('.')}" if turn["error"] else "was interrupted"
        raise PanepalError(f"{name} {why}. To continue, run 'panepal continue {name}'.")


def _wait_for_play(args: argparse.Namespace, timeout: float | None) -> None:
    with reach_team(args) as client:
        found = _keep_asking(
            client,
            lambda seconds: lifecycle.wait_for_play.ask(client, seconds),
            timeout,
            "The play did not end",
        )
    if args.json:
        print_json(found)
    if not found["finished"]:
        raise PanepalError(f"The play stopped early ({found['play']}).")


def _keep_asking(
    client: Client,
    ask: Callable[[float], dict[str, Any] | None],
    timeout: float | None,
    awaited: str,
) -> dict[str, Any]:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        try:
            if (found := ask(min(deadline - time.monotonic(), LONGEST_WAIT))) is not None:
                return found
        except HostLost:
            client.follow_successor()
        if time.monotonic() >= deadline:
            raise NotFound(f"{awaited} within {timeout:g} s. See 'panepal status'.")
