import json
import os

import pytest

from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect_or_start
from panepal.tasks.operations import tasks
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.repository import make_repository, write
from tests.support.waiting import wait_for


class Shop:
    """A repository with a team, whose agents `ada` and `bob` the test plays."""

    def __init__(self, home, folder):
        self.home, self.folder, self.mail = home, make_repository(folder), Channel(home, "shop")
        self.ada, self.bob = HookedAgent(home, "ada"), HookedAgent(home, "bob")
        # Each host would otherwise start a process to look the price up.
        write(home, {"config.toml": "[prices.unheard-of]\ninput = 0\noutput = 0\n"})

    def configure(self, **settings):
        lines = (f"{key} = {json.dumps(value)}" for key, value in settings.items())
        (self.folder / "panepal.toml").write_text("\n".join(["[tasks]", *lines]))

    def assign(self, agent, text, *flags):
        return panepal("assign", agent, text, *flags).stdout.strip()

    def task(self, id):
        """A host ends with its last task, so this starts one, as a command would."""
        with connect_or_start(
            TeamAddress(self.home, "shop"), dict(os.environ), self.folder
        ) as client:
            return next(one for one in tasks.list_tasks.ask(client) if one["id"] == id)

    def wait(self, id, **wanted):
        wait_for(
            lambda: wanted.items() <= self.task(id).items(), lambda: f"{wanted}: {self.task(id)}"
        )
        return self.task(id)

    def work(self, agent, files, answer="Done."):
        """The agent takes its mail, writes the files and answers. Returns the mail."""
        mail = bodies(agent.next("started")["output"])
        write(agent.status["folder"], files)
        agent.finish(answer)
        # A failed check may already have begun the next turn.
        wait_for(
            lambda: (
                agent.log[-1]["event"] == "started"
                or (agent.status["turn"] or {}).get("state") == "done"
            ),
            lambda: f"the turn to end: {agent.status}",
        )
        return mail

    def done(self, agent, text, files, *flags):
        id = self.assign(agent.name, text, "--worktree", *flags)
        self.work(agent, files)
        panepal("wait", "--task", id)
        return id

    @staticmethod
    def refused(*words, status, **options):
        """Returns the one line that is said."""
        done = panepal(*words, check=False, **options)
        assert (done.returncode, done.stderr.count("\n")) == (status, 1), done.stderr
        return done.stderr


@pytest.fixture
def shop(home, project):
    yield Shop(home, project)
    panepal("stop", check=False)
