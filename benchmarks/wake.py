"""The time from `send` to Enter in a ready pane, through a real host, store and PTY."""

import json
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from panepal.agents.delivery import view_of
from panepal.harness import find_harness, read_screen
from panepal.terminal import Terminal
from tests.agents.wake import agent
from tests.real_harnesses.fixture import all_fixtures
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.waiting import wait_for

ROUNDS = 30
TARGET_MS = 100
REST_SECONDS = 0.5


class Team:
    def __init__(self, home):
        self.log, self.channel = home / "log", Channel(home, "bench")
        self.env = {"PANEPAL_HOME": str(home), "PANEPAL_CHANNEL": "bench", "PANEPAL_NAME": ""}
        command = [sys.executable, agent.__file__, str(self.log), "works on every prompt"]
        (home / "harnesses").mkdir()
        (home / "harnesses/ada.toml").write_text(
            f"command = {json.dumps(command)}\n{agent.HARNESS_FILE}"
        )
        self.home = home

    def run(self, *args):
        return panepal(*args, env=self.env, cwd=self.home).stdout

    def wait_until(self, state):
        def status():
            (found,) = json.loads(self.run("status", "--json"))["agents"]
            return found if found["state"] == state else None

        return wait_for(status, state)

    def milliseconds_to_enter(self, send):
        """The pane's program notes the time at which it reads the Enter."""
        pid = self.wait_until("ready")["pid"]
        self.log.write_text("")
        time.sleep(REST_SECONDS)
        began = time.time()
        send()
        entered = float(wait_for(self.log.read_text, "the Enter").split()[0])
        self.channel.take("ada")
        self.wait_until("busy")
        os.kill(pid, signal.SIGUSR2)
        return (entered - began) * 1000


def milliseconds_a_look(name):
    """CPU time to copy a 160×30 screen and run a harness's rules on it."""
    harness, terminal = find_harness(Path(os.devnull), name), Terminal(160, 30)
    screen = all_fixtures()[name].recording(160).screens["look-alikes in the transcript"].view.text
    terminal.feed(screen.replace("\n", "\r\n").encode())
    began = time.process_time()
    for _ in range(200):
        read_screen(view_of(terminal), harness.box, harness.rules)
    return (time.process_time() - began) * 1000 / 200


def print_row(*cells):
    print(f"| {' | '.join(cells)} |")


def main():
    print("| Measure | Result | Comparison | Target | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        team = Team(Path(home))
        team.run("ada", "--detach")
        ways = {
            "Send to Enter, from a running sender such as the MCP server": lambda: (
                team.channel.send("human", "Hello.")
            ),
            "Start of the `panepal send` process to Enter": lambda: team.run("send", "Hello."),
        }
        try:
            for measure, send in ways.items():
                times = sorted(team.milliseconds_to_enter(send) for _ in range(ROUNDS))
                median = statistics.median(times)
                print_row(
                    measure,
                    f"median {median:.0f} ms",
                    f"slowest of {ROUNDS}: {times[-1]:.0f} ms",
                    f"median under {TARGET_MS} ms",
                    "met" if median < TARGET_MS else "missed",
                )
        finally:
            team.run("stop")
    costs = {name: milliseconds_a_look(name) for name in all_fixtures()}
    slowest = max(costs, key=costs.get)
    cost = f"{costs[slowest]:.2f} ms"
    print_row("One reading of a 160×30 screen, CPU", cost, f"{slowest}, the slowest", "", "")


if __name__ == "__main__":
    main()
