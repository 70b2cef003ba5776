"""What hooks cost a harness, and how many model requests a message takes in the real ones."""

import os
import statistics
import tempfile
from pathlib import Path

from tests.real_harnesses.fixture import all_fixtures
from tests.real_harnesses.install import why_missing
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.team import Team
from tests.real_harnesses.worker import Worker
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent

STEPS = 300
TARGET_MS = 30


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |")


def time_hooks(home):
    os.environ |= {"PANEPAL_HOME": str(home), "PANEPAL_CHANNEL": "shop", "PANEPAL_NAME": ""}
    ada = HookedAgent(home, "ada")
    panepal("ada", "--detach", cwd=home)
    try:
        ada.wait(state="ready")
        panepal("keys", "ada", "work", "Enter")
        ada.next("started")
        times = []
        for _ in range(STEPS):
            ada.tell("reply")
            ada.tell("step", result="A line of a tool's result.\n" * 200)
            times.append(ada.next("step")["seconds"] * 1000)
    finally:
        panepal("stop")
    p95 = statistics.quantiles(times, n=20)[-1]
    print("| Measure | Result | Target | |\n|---|---|---|---|")
    print_row(
        "Our hook after a tool call, with no mail, the shell included",
        f"p95 {p95:.1f} ms, median {statistics.median(times):.1f} ms",
        f"p95 under {TARGET_MS} ms",
        "met" if p95 < TARGET_MS else "missed",
    )


def count_requests(team, name, *flags):
    """For a question, for an agent's message, and until the model has a word in mid-turn."""
    requests = team.model.requests
    model = team.model.script = Worker(team.project)
    yolo = ["--yolo"] if all_fixtures()[name].asks_before_our_tools else []
    team.run(name, "--detach", *flags, *yolo)
    team.run("register", "--as", "bob")
    counts = []
    # Without hooks, only the tool can bring an answer to the user.
    for sender, verb in (("human", "send" if flags else "answer"), ("bob", "send")):
        before = len(requests)
        team.run("send", "--as", sender, "--to", name, f"{verb} for{sender}")
        team.run("wait", "--agent", name)
        counts.append(len(requests) - before)
    order = team.run("send", "--to", name, "toil wrong").strip()
    team.wait(name, lambda: team.asked(order), "the work to begin")
    before = len(requests)
    team.run("send", "--to", name, "answer right")
    team.wait_status(name, unread=1)
    model.go_on.set()
    team.wait(name, lambda: team.asked("answer right"), "the user's message")
    return [*counts, requests.index(team.asked("answer right")[0]) + 1 - before]


def main():
    isolate()
    with tempfile.TemporaryDirectory() as home:
        time_hooks(Path(home))
    print("\nModel requests, with hooks / without. The aims are 1, 2 and 1.\n")
    print_row(
        "Harness", "Question and answer", "An agent's message and the reply", "Until a word arrives"
    )
    print("|---|---|---|---|")
    for name in (one.name for one in all_fixtures().values() if one.harness.turns.hooks):
        if problem := why_missing(name):
            print_row(name, problem, "", "")
            continue
        results = []
        for flags in ((), ("--no-hooks",)):
            with tempfile.TemporaryDirectory() as folder, ModelServer(None) as model:
                team = Team(Path(folder), model)
                team.set_up(name)
                try:
                    results.append(count_requests(team, name, *flags))
                finally:
                    team.close()
        print_row(name, *(f"{ours} / {plain}" for ours, plain in zip(*results, strict=True)))


if __name__ == "__main__":
    main()
