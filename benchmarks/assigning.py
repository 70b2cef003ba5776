"""From `assign` to the model's first request, beside git and the real harness by themselves."""

import queue
import select
import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil
from ptyprocess import PtyProcess

from panepal.agents.agent import launch_for
from panepal.agents.record import AgentRecord
from panepal.ipc.address import TeamAddress
from panepal.paths import tools_sign
from panepal.terminal import Terminal
from tests.real_harnesses.fixture import all_fixtures
from tests.real_harnesses.install import why_missing
from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.team import PATIENCE, Team
from tests.support.repository import git, make_repository

RUNS = 7
TARGET = 1.5
TASK = "Fix the rounding"


class Run(NamedTuple):
    seconds: float
    has_tools: bool
    tools_fetched: float


class Stopwatch:
    """A model that notes when it is asked, and whether it is offered panepal's tools."""

    def __init__(self):
        self.asked = queue.Queue()

    def __call__(self, request):
        has_tools = any(name.endswith("check_messages") for name in request.tools)
        self.asked.put((time.time(), has_tools))
        return Say("Done.")


def time_bare(team, harness, run):
    """The task is an argument. The harness has our MCP server and briefing, but no hooks."""
    folder = team.project.with_name(f"bare-{run}")
    address = TeamAddress(team.home / "bare", "bare")
    record = AgentRecord("ada", harness.name, str(folder), args=[TASK])
    harness = replace(harness, turns=harness.turns.without_hooks())
    launch = launch_for(address, record, harness, [], team.env, resume=False, duty=None)
    terminal = Terminal(*record.size)
    asked = team.model.script.asked
    sign = tools_sign(address.home, address.channel, record.name)
    began = time.time()
    git(team.project, "worktree", "add", "-q", "-b", folder.name, folder)
    program = PtyProcess.spawn(launch.argv, folder, launch.env, dimensions=record.size[::-1])
    try:
        while (asked.empty() or not sign.exists()) and time.time() < began + PATIENCE:
            if select.select([program.fd], [], [], 0.05)[0]:
                terminal.feed(program.read(65536))
                program.write(terminal.take_replies())
    finally:
        end_process_tree(program)
    at, has_tools = asked.get_nowait()
    return Run(at - began, has_tools, sign.stat().st_mtime - began)


def end_process_tree(program):
    family = psutil.Process(program.pid).children(recursive=True)
    program.terminate(force=True)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def time_assign(team, harness, run):
    name = f"agent-{run}"
    began = time.time()
    team.run("assign", f"{name}={harness.name}", TASK, "--worktree")
    at, has_tools = team.model.script.asked.get(timeout=PATIENCE)
    fetched = tools_sign(team.home / ".panepal", "project", name).stat().st_mtime
    team.run("wait", "--agent", name)
    team.run("discard", name, "--yes")
    return Run(at - began, has_tools, fetched - began)


def measure(harness):
    """The runs without panepal, and those with it. They take turns."""
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with scratch as folder, ModelServer(Stopwatch()) as model:
        team = Team(Path(folder), model)
        team.set_up(harness.name)
        make_repository(team.project)
        team.run("shell", "--detach")
        try:
            runs = [
                (time_bare(team, harness, run), time_assign(team, harness, run))
                for run in range(RUNS + 1)
            ]
        finally:
            team.close()
    return zip(*runs[1:], strict=True)  # The first run fills the harness's caches.


def median(runs):
    return statistics.median(run.seconds for run in runs)


def described(runs):
    with_tools = sum(run.has_tools for run in runs)
    fetched = statistics.median(run.tools_fetched for run in runs)
    return (
        f"{median(runs):.2f} s; our tools are fetched at {fetched:.2f} s, "
        f"and are in {with_tools} of {len(runs)} first requests"
    )


def main():
    isolate()
    print(f"Until the model's first request, the median of {RUNS} runs.\n")
    print("| Harness | git and the harness | `assign` | Ratio | Target | |")
    print("|---|---|---|---|---|---|")
    for fixture in all_fixtures().values():
        if not fixture.is_core:
            continue
        if problem := why_missing(fixture.name):
            print(f"| {fixture.harness.title} | {problem} | | | | |")
            continue
        bare, ours = measure(fixture.harness)
        ratio = median(ours) / median(bare)
        verdict = "met" if ratio <= TARGET else "missed"
        cells = (described(bare), described(ours), f"{ratio:.2f}", f"at most {TARGET}", verdict)
        print(f"| {fixture.harness.title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
