"""Agents keep running through an upgrade, so the release and this code share homes and hubs."""

import json
import subprocess

import mcp
import pytest

from tests.hub.rig import RunningHub
from tests.mcp_server.client import bodies, call
from tests.released.install import install
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def program():
    return str(install() / "panepal")


@pytest.fixture
def released(program, project):
    def run(*words):
        done = subprocess.run([program, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def new(*words):
    return panepal(*words).stdout.strip()


def unread(run, name, *more):
    return [message["body"] for message in json.loads(run("inbox", "--as", name, "--json", *more))]


async def test_a_released_server_and_new_commands_share_one_home(program, home, project):
    identity = ["mcp", "--home", str(home), "--channel", "shop", "--as", "old"]
    async with mcp.Client(mcp.StdioServerParameters(command=program, args=identity)) as old:
        asked = new("send", "--as", "ada", "--to", "old", "--request", "Why?")
        assert await bodies(old, "wait_for_message") == ["Why?"]
        assert unread(new, "old") == []
        await call(old, "send_message", body="So.", in_reply_to=asked)
        assert [one["body"] for one in json.loads(new("read", "--as", "ada", "--json"))] == ["So."]
        assert (await call(old, "channel_info"))["open_requests"] == []
        thread = (await call(old, "read_thread", thread=asked))["messages"]
        assert [one["states"] for one in thread] == [{"old": "answered"}, {"ada": "read"}]
        assert json.loads(new("whois", "old", "--json"))["present"]


def test_each_can_steer_and_resume_a_team_that_the_other_started(released, probes):
    try:
        for starter, other in ((released, new), (new, released)):
            words = ["resume"] if probes.starts("ada") else ["ada=agent"]
            starter(*words, "--detach")
            other("send", "--to", "ada", "Hello")
            wait_for(lambda: probes.typed("ada").endswith(b"\r"), "the wake")
            assert json.loads(other("status", "--json"))["agents"][0]["unread"] == 1
            other("read", "--as", "ada")
            other("keys", "ada", "x")
            wait_for(lambda: probes.typed("ada").endswith(b"x"), "the key")
            other("stop")
        released("resume", "--detach")
        wait_for(lambda: len(probes.starts("ada")) == 3, "the third start")
    finally:
        panepal("stop", check=False)


def test_a_released_machine_joins_the_new_hub(released, probes, tmp_path):
    with RunningHub(tmp_path / "hub") as hub:
        shop = hub.channel("shop")
        released("join", hub.url, hub.invite("shop/far"))
        asked = shop.send("ada", "Why?", to="far", request=True).message
        try:
            released("far=agent", "--detach", "--task", "Begin")
            wait_for(lambda: probes.typed("far").endswith(b"\r"), "the wake")
            assert shop.whois("far").present
        finally:
            released("stop")
        assert [one["body"] for one in json.loads(released("read", "--json"))] == ["Why?", "Begin"]
        released("reply", asked.id, "So.")
        assert [(one.message.body, one.states) for one in shop.page(limit=9)] == [
            ("Why?", {"far": "answered"}),
            ("Begin", {"far": "read", "ada": "queued"}),
            ("So.", {"ada": "queued"}),
        ]
        assert len(released("tail").splitlines()) == 3


def test_new_facts_outlast_a_released_process_that_passes_over_them(released, home):
    for name in ("ada", "bob"):
        new("register", "--as", name)
    read, waiting = (new("send", "--to", name, "--request", "Work") for name in ("ada", "bob"))
    new("read", "--as", "ada")
    journal = home / "receipts/shop.jsonl"
    new("cancel", waiting)
    with journal.open("a") as lines:  # As a new process leaves it if it dies before indexing.
        lines.write(json.dumps({"v": 1, "at": 1, "op": "cancel", "id": read}) + "\n")
    assert unread(released, "bob") == []
    requests = [entry.request for entry in Channel(home, "shop").page(limit=9)]
    assert requests == ["cancelled", "cancelled"]


def test_a_new_machine_joins_a_released_hub(program, released, probes, tmp_path):
    hubs = ("--home", tmp_path / "hub", "--channel", "shop")
    argv = [program, "serve", "--port", "0", *map(str, hubs)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as hub:
        try:
            hub.stdout.readline()
            new(*released("token", "invite", "shop/far", *hubs).split()[1:])
            asked = released("send", "--to", "far", "--request", "Why?", *hubs)
            new("far=agent", "--detach", "--task", "Begin")
            wait_for(lambda: probes.typed("far").endswith(b"\r"), "the wake")
            assert [one["body"] for one in json.loads(new("read", "--json"))] == ["Why?", "Begin"]
            new("reply", asked, "So.")
            assert len(new("tail").splitlines()) == 3
            new("remove", "far")
            assert unread(released, "human", *hubs) == ["Begin", "So."]
        finally:
            panepal("stop", check=False)
            hub.kill()


def test_a_released_process_does_not_hand_on_cancelled_work(released, home):
    shop = Channel(home, "shop")
    id = shop.send("human", "Work", to="any", request=True).message.id
    with shop.present("ada"):
        released("read", "--as", "ada")
        shop.cancel(id, "human")
    assert unread(released, "bob") == []
    assert shop.page(limit=1, after=0)[0].request == "cancelled"
