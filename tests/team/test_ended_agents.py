"""What goes with a task's agent, through the commands of a real host."""

import json
import os

import psutil
import pytest

from panepal.agents.operations import panes
from panepal.ipc.client import connect
from panepal.team.operations import window_state
from tests.mail.talk import drop_index, unread
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.teams import running, status
from tests.support.waiting import wait_for
from tests.team.tasks.conftest import shop  # noqa: F401

ENDINGS = [("merge",), ("discard", "--yes")]


@pytest.fixture
def task(shop, probes):  # noqa: F811
    panepal("cy=probe", "--detach")
    return shop.done(shop.ada, "Fix", {"new.py": "new\n"})


@pytest.fixture
def mail(home):
    return Channel(home, "shop")


@pytest.fixture
def client(shop, task):  # noqa: F811
    with connect(shop.ada.address) as client:
        yield client


def listed():
    return [one["name"] for one in json.loads(panepal("agents", "--json").stdout)]


def addressees(home):
    return json.loads((home / "teams/shop/team.json").read_text())["addressees"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_running", [True, False])
def test_it_is_unlisted_and_a_sender_is_told(home, task, mail, ending, is_running):
    if not is_running:
        panepal("stop")
    panepal(*ending, task)
    for _ in ("as it is", "after a compaction and with a new index"):
        assert listed() == ["cy"]
        refused = panepal("send", "--as", "cy", "--to", "ada", "Hello", check=False)
        assert (refused.returncode, "ended with its task" in refused.stderr) == (3, True)
        mail.prune(keep_last=0)
        drop_index(home)


def test_its_name_works_again_for_the_next_task(shop, task):  # noqa: F811
    panepal("merge", task)
    shop.done(shop.ada, "Again", {"next.py": "next\n"})
    assert listed() == ["ada", "cy"]
    panepal("send", "--to", "ada", "--no-wake", "Hello")


def test_nobody_is_left_waiting_for_it_or_asked_by_it(home, task, mail):
    lab = Channel(home, "lab")
    lab.join("dan")
    mail.send("ada", "Shall I go on?", to="human")
    mail.send("ada", "Choose a rate", to="human", request=True)
    mail.send("ada", "Look at this", to="lab/dan", request=True)
    mail.send("cy", "Which rate?", to="ada", request=True, wake=False)
    mail.send("cy", "Still here", to="human")
    wait_for(lambda: "ada: Shall I go on?" in status()["needs_you"], "the question")
    panepal("merge", task)
    assert status()["needs_you"] == ["cy: Still here"]
    assert mail.overview([]).requests == ()
    assert "ada has ended" in unread(mail, "cy")[0]
    assert unread(lab, "dan") == unread(mail, "ada") == []


@pytest.mark.parametrize(("draft", "left"), [("", ["cy"]), ("Half a thought", ["ada", "cy"])])
def test_the_composer_forgets_it_unless_a_draft_was_begun(home, task, client, draft, left):
    window_state.keep_addressees.ask(client, ["ada", "cy"])
    window_state.save_draft.ask(client, draft)
    panepal("merge", task)
    assert addressees(home) == left


def test_a_server_in_its_quick_shell_ends_and_one_elsewhere_stays(task, client, tmp_path):
    program = tmp_path / "server"
    program.write_text('#!/bin/sh\nsleep 600 &\necho $! > "$PID_FILE"\nwait\n')
    program.chmod(0o755)

    def serve_beside(name):
        file = tmp_path / name
        environ = {**os.environ, "SHELL": str(program), "PID_FILE": str(file)}
        folder = next(one["folder"] for one in status()["agents"] if one["name"] == name)
        panes.open_shell.ask(client, folder, environ)
        return psutil.Process(int(wait_for(lambda: file.exists() and file.read_text(), "its pid")))

    servers = [serve_beside("ada"), serve_beside("cy")]
    panepal("merge", task)
    assert running(servers) == servers[1:]
