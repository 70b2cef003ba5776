"""Checkpoints among 50,000 files, a hand-over at a usage limit, and the requests of a review."""

import json
import os
import statistics
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

from benchmarks.tasks import FOLDERS, command, team_in_a_project
from benchmarks.window import print_figures, time_keys
from panepal.paths import size_of, tools_sign
from tests.real_harnesses.fixture import all_fixtures, write
from tests.real_harnesses.fixtures.codex import test_review_beside_claude as review
from tests.real_harnesses.install import why_missing
from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.team import Team
from tests.support.hooked_team import HookedAgent
from tests.support.repository import make_repository
from tests.support.waiting import wait_for

CHECKPOINTS, TIMED_CHECKPOINTS, KEYS = 200, 20, 200
TWO_HOURS = 7200


def take_turn(panepal, agent, folder, number):
    """Returns the seconds from the end of the turn until its checkpoint is stored."""
    record = Path(panepal.env["PANEPAL_HOME"], "teams/c/tasks.json")

    def is_stored():
        return (
            len(json.loads(record.read_bytes())["tasks"][0]["attempts"][0]["checkpoints"]) > number
        )

    if number:
        panepal.run("send", "--to", agent.name, f"Step {number}")
    agent.next("started")
    (folder / f"p{number:03}/m00.py").write_text(f"value = -{number}\n")
    agent.finish("Done.")
    began = time.time()
    wait_for(is_stored, "the checkpoint")
    return record.stat().st_mtime - began


def measure_checkpoints():
    with team_in_a_project(FOLDERS) as (panepal, project):
        home = Path(panepal.env["PANEPAL_HOME"])
        agent = HookedAgent(home, "ada", "c")
        command(panepal, project, "echo", "--detach", "--loop-guard", "0")
        id = command(panepal, project, "assign", "ada", "Change", "--worktree")
        (folder,) = home.glob(f"worktrees/c/*.{id}")
        seconds = [take_turn(panepal, agent, folder, n) for n in range(TIMED_CHECKPOINTS)]

        def take_the_rest():
            for number in range(TIMED_CHECKPOINTS, CHECKPOINTS):
                take_turn(panepal, agent, folder, number)

        turns = threading.Thread(target=take_the_rest)
        typist = panepal.attach()
        typist.read_until("Ready")
        turns.start()
        echoes = time_keys(typist, KEYS)
        typist.process.close()
        turns.join()
        megabytes = size_of(home / "snapshots/c" / id) / 1e6
    print_figures(
        (
            f"From a turn's end to its checkpoint, median of {len(seconds)}",
            statistics.median(seconds),
            "s",
            0.5,
        ),
        ("Key to echo meanwhile, p99", statistics.quantiles(echoes, n=100)[98], "ms", 25),
        (f"{CHECKPOINTS} checkpoints of small edits", megabytes, "MB", 20),
    )


def real_team(folder, model):
    team = Team(Path(folder), model)
    team.set_up("claude")
    team.set_up("codex")
    return team


def time_hand_over():
    """Codex is ready once it has fetched our tools. It has its brief when its model is asked."""
    claude = all_fixtures()["claude"]
    asked_at = []

    def script(request):
        if request.harness.name == "claude":
            return claude.usage_limit(TWO_HOURS)
        asked_at.append(time.time())
        return Say("Done.")

    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as model:
        team = real_team(folder, model)
        claude.prepare_for_limit(team)
        make_repository(team.project)
        write(team.home / ".panepal/config.toml", 'fallback = ["codex"]\n')
        try:
            team.run("assign", "claude", "Fix the rounding", "--worktree")
            wait_for(lambda: asked_at, "the brief", timeout=90)
            assert team.asked("You take task")
            (turn,) = json.loads(team.run("turns", "claude", "--json"))
            ready_at = os.path.getmtime(tools_sign(team.home / ".panepal", "project", "codex"))
        finally:
            team.close()
    return asked_at[0] - ready_at, asked_at[0] - datetime.fromisoformat(turn["ended"]).timestamp()


def count_extra_requests():
    """Those that are no step of the agents' own work, in two rounds of review."""
    with tempfile.TemporaryDirectory() as folder, ModelServer(None) as model:
        team = real_team(folder, model)
        try:
            _, models = review.run_story(team, "claude", "codex")
        finally:
            team.close()
    return len(model.requests) - len(set(models.steps))


def main():
    measure_checkpoints()
    if problem := why_missing("claude") or why_missing("codex"):
        print(problem)
        return
    isolate()
    after_ready, after_limit = time_hand_over()
    print_figures(
        ("At a limit, from Codex being ready to its model having the brief", after_ready, "s", 2),
        ("Model requests of a review beside the agents' own work", count_extra_requests(), "", 0),
    )
    print(f"From Claude Code's limit to that brief takes {after_limit:.1f} s.")


if __name__ == "__main__":
    main()
