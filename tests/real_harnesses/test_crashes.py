"""The host is killed at random moments around a wake, its turn and its answer."""

import json
import random
import time

import pytest

from tests.real_harnesses.worker import Worker
from tests.support.teams import crash_host

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

ROUNDS = 12


@pytest.mark.where(holds=lambda one: one.is_core)
def test_each_message_gets_one_answer(team, harness):
    team.set_up(harness.name)
    team.model.script = Worker(team.project)
    team.run(f"ada={harness.name}", "--detach")
    team.wait_status("ada", state="ready")
    pid = team.status("ada")["pid"]
    answers = []
    chance = random.Random(0)
    for number in range(ROUNDS):
        host = json.loads(team.run("status", "--json"))["host_pid"]
        team.run("send", "--to", "ada", f"answer word{number}")
        time.sleep(chance.uniform(0, 1) ** 2)  # This chooses the moment, and waits for nothing.
        crash_host(host)
        answers.append(f"The word is word{number}.")
        team.wait("ada", lambda: ("ada", answers[-1]) in team.messages(from_pane=True), answers)
        team.run("wait", "--agent", "ada")
    assert [body for _, body in team.messages(from_pane=True)] == answers
    assert (team.status("ada")["pid"], team.status("ada")["unread"]) == (pid, 0)
