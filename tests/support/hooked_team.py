"""Plays the model of `hooked_agent.py`, in a pane of a real host."""

import json
import os
import sys

from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect
from panepal.views.operations import overview
from tests.support import hooked_agent
from tests.support.waiting import wait_for


class HookedAgent:
    def __init__(self, home, name, channel="shop"):
        """Writes a harness of this name."""
        self.name, self.address, self.folder = (
            name,
            TeamAddress(home, channel),
            home / f"{name}-pane",
        )
        self.folder.mkdir(parents=True)
        os.mkfifo(self.folder / "orders")
        (self.folder / "log").touch()
        command = json.dumps([sys.executable, hooked_agent.__file__, str(self.folder)])
        (home / "harnesses").mkdir(exist_ok=True)
        (home / f"harnesses/{name}.toml").write_text(
            f"command = {command}\n{hooked_agent.HARNESS_FILE}"
        )
        self._heard = 0

    @property
    def team(self):
        with connect(self.address) as client:
            return overview.status.ask(client)

    @property
    def status(self):
        return next(agent for agent in self.team["agents"] if agent["name"] == self.name)

    @property
    def log(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().split("\n")[:-1]]

    def tell(self, do, **fields):
        with open(self.folder / "orders", "w") as orders:
            print(json.dumps({"do": do, **fields}), file=orders)

    def next(self, event):
        """The next line of the log, which must be of this event."""
        wait_for(lambda: self.log[self._heard :], lambda: f"{event} in {self.name}: {self.status}")
        self._heard += 1
        entry = self.log[self._heard - 1]
        assert entry["event"] == event, entry
        return entry

    def step(self, **fields):
        """The model calls a tool. Returns what the hook adds to the result."""
        self.tell("reply")
        self.tell("step", **fields)
        return self.next("step")["output"]

    def finish(self, answer):
        self.tell("reply")
        self.tell("done", answer=answer)
        self.next("done")

    def fail(self, error):
        self.tell("failed", error=error)
        self.next("failed")
        self.wait(blocked=True)

    def wait(self, **wanted):
        wait_for(lambda: wanted.items() <= self.status.items(), lambda: f"{wanted}: {self.status}")

    def wait_turn(self, **wanted):
        def holds():
            return wanted.items() <= (self.status["turn"] or {}).items()

        wait_for(holds, lambda: f"{wanted}: {self.status}")


def bodies(output):
    """The messages in a hook's output."""
    return [json.loads(line)["body"] for line in output.split("\n") if line.startswith("{")]
