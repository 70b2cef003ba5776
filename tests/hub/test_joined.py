"""The test's own home is the joined machine."""

import asyncio
import json
import os
import stat
import subprocess
from contextlib import aclosing

import msgspec
import pytest
from mcp import Client, StdioServerParameters

from panepal import open_channel as open_mailbox
from panepal.calls.callers import HOST, PERSON
from panepal.errors import PanepalError
from panepal.hub.client.joined import joined_name
from panepal.mail.model.types import Conflict, Entry, Upload
from panepal.mail.operations.connection import MOST_MESSAGES
from panepal.opening import ChannelSelection
from panepal.text import encode_json
from tests.cli.in_process import panepal
from tests.hub.rig import Tunnel
from tests.mail import letterbox
from tests.support.channel import Channel
from tests.support.command import PANEPAL
from tests.support.teams import crash_host, status
from tests.support.user import User
from tests.support.waiting import wait_for

IMPATIENT = {"PANEPAL_HUB_PATIENCE": "0"}


@pytest.fixture
def tunnel(hub, shop, tmp_path, monkeypatch):
    """This machine has joined as `far`, through this tunnel."""
    monkeypatch.chdir(tmp_path)
    tunnel = Tunnel(hub)
    panepal("join", tunnel.url, hub.invite(f"{shop.name}/far"))
    yield tunnel
    tunnel.close()


@pytest.fixture
def hosts(tunnel, shop, home):
    """The channel as a host opens it."""
    channel = Channel(home, shop.name)
    channel.mail = ChannelSelection(home, shop.name).connect(print, caller=HOST).acting_as(PERSON)
    return channel


def data(*words, **options):
    return json.loads(panepal(*words, "--json", **options).stdout)


def texts(channel):
    return [(entry.message.sender, entry.message.body) for entry in channel.page(limit=99)]


def test_the_mail_commands_work_against_the_hub(tunnel, shop, home, tmp_path):
    files = [Upload("in.txt", b"from the hub")]
    asked = shop.send("local", "Why?", to="far", request=True, attachments=files).message
    (tmp_path / "out.txt").write_text("from afar")
    assert data("inbox") == [asked.to_json()]
    assert "1 unread message for far" in panepal("hook").stdout
    assert panepal("read", asked.short_id, "--attachment", "in.txt").stdout == "from the hub"
    assert [each["body"] for each in data("read")] == ["Why?"]
    answer = data("reply", asked.short_id, "Because.", "--attach", "out.txt")
    assert (answer["sender"], answer["remote"]) == ("far", True)
    assert shop.attachment(answer["id"], "out.txt") == b"from afar"
    assert [each["request"] for each in data("export")] == ["answered", None]
    assert [each["id"] for each in data("search", "because", "--since", "1h")] == [answer["id"]]
    assert data("register", "--offers", "builds")["offers"] == ["builds"]
    assert [each["name"] for each in data("agents")] == ["far", "local"]
    assert [each["name"] for each in data("list-channels")] == [shop.name]
    assert len(data("flow")) == 2
    assert not (home / "channels").exists()
    assert stat.S_IMODE((home / "joined.json").stat().st_mode) == 0o600


def test_errors_keep_their_kind_across_the_link(tunnel, shop):
    unknown = panepal("send", "--to", "locl", "Hi", check=False)
    assert (unknown.returncode, "Did you mean 'local'?" in unknown.stderr) == (3, True)
    asked = shop.send("local", "Do it", to="far", request=True).message
    shop.send("local", "And this", to="far", in_reply_to=asked.id)
    refused = panepal("reply", asked.id, "Done", check=False)
    assert (refused.returncode, "And this" in refused.stdout) == (1, True)


def test_a_machine_acts_only_under_the_names_that_it_has_joined_as(hub, tunnel, shop, home):
    for name in ("human", "local"):
        result = panepal("send", "--as", name, "Hi", check=False)
        assert (result.returncode, "can act as 'far'" in result.stderr) == (2, True)
    panepal("join", tunnel.url, hub.invite(f"{shop.name}/near"))
    panepal("send", "Newest")
    panepal("send", "--as", "far", "Named")
    assert texts(shop) == [("near", "Newest"), ("far", "Named")]
    assert joined_name(home, shop.name) == "near"
    assert (
        joined_name(home, shop.name, "far") == joined_name(home, shop.name, taken=["near"]) == "far"
    )
    assert joined_name(home, "other") is None


def test_local_channels_stay_local_and_leaving_restores_the_default(tunnel, shop, home, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    assert data("send", "--channel", "old", "Hi")["sender"] == "human"
    assert data("send", "Hi", cwd="old")["channel"] == "old"
    assert data("send", "Hi", cwd="new")["channel"] == shop.name
    panepal("join", "--leave", shop.name)
    assert data("send", "Hi", cwd="new")["channel"] == "new"
    assert not (home / "joined.json").exists()


def test_a_revoked_machine_is_told_at_once(hub, tunnel, shop):
    waiting = subprocess.Popen([PANEPAL, "wait"], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
    hub.command("token", "revoke", f"{shop.name}/far")
    assert "revoked" in waiting.communicate(timeout=60)[1]
    assert waiting.returncode == 1


def test_a_lost_reply_doubles_and_loses_nothing(tunnel, shop):
    tunnel.lose_reply_to("send")
    sent = panepal("send", "Once", "--json")
    assert ["is down" in sent.stderr, "is back" in sent.stderr] == [True, True]
    assert json.loads(sent.stdout)["duplicate"] is False
    for operation in ("take", "mark_read"):
        shop.send("local", operation, to="far")
        tunnel.lose_reply_to(operation)
        assert [each["body"] for each in data("read")] == [operation]
    assert texts(shop) == [("far", "Once"), ("local", "take"), ("local", "mark_read")]
    assert shop.status("far").unread == 0


def test_a_send_in_doubt_can_be_repeated_after_a_long_outage(tunnel, shop):
    tunnel.lose_reply_to("send", stay_down=True)
    failed = panepal("send", "Once", env=IMPATIENT, check=False)
    assert (failed.returncode, "will not be duplicated" in failed.stderr) == (1, True)
    tunnel.is_down = False
    panepal("send", "Once")
    assert texts(shop) == [("far", "Once")]
    panepal("send", "Once")
    assert len(texts(shop)) == 2


def test_mail_read_as_the_link_dropped_is_not_read_again(tunnel, shop, hosts):
    shop.send("local", "Once", to="far")
    (taken,) = hosts.take("far").messages
    tunnel.is_down = True
    hosts.mark_read("far", [taken.id])
    shop.put_back("far", [taken.id])  # As the end of its reservation would.
    tunnel.is_down = False
    assert data("read") == []


def test_wait_outlasts_an_outage(hub, tunnel, shop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([PANEPAL, "wait"], env=os.environ | IMPATIENT, **pipes) as waiting:
        try:
            wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
            tunnel.is_down = True
            assert "is down" in waiting.stderr.readline()
            shop.send("local", "Meanwhile", to="far")
            tunnel.is_down = False
            assert "Meanwhile" in waiting.communicate(timeout=60)[0]
        finally:
            waiting.kill()


async def test_the_stdio_server_works_against_the_hub(tunnel, shop, home):
    args = ["mcp", "--home", str(home), "--channel", shop.name, "--as", "far"]
    async with Client(StdioServerParameters(command=PANEPAL, args=args)) as client:
        assert shop.whois("far").present
        waiting = asyncio.create_task(client.call_tool("wait_for_message"))
        shop.send("local", "Hello", to="far")
        assert (await waiting).structured_content["messages"][0]["body"] == "Hello"
    wait_for(lambda: not shop.whois("far").present, "the agent to leave")


async def test_a_host_hears_of_changes_and_of_a_dropped_link(tunnel, shop, hosts):
    async with aclosing(hosts.changes(asyncio.Event())) as changes:
        await anext(changes)
        id = shop.send("local", "Wake up", to="far").message.id
        await anext(changes)
        assert [each.id for each in hosts.overview(["far"]).to_wake["far"]] == [id]
        tunnel.is_down = True
        with pytest.raises(
            PanepalError, match=r"^The connection to the hub at \S+ is down: .*again\.$"
        ):
            async for _ in changes:
                pass


def test_a_team_there_is_woken_and_its_window_shows_a_dropped_link(tunnel, shop):
    user = User("far=scripted", "--task", "The task", size=(200, 40))
    try:
        user.sees("person-at-far", "The task")
        wait_for(lambda: shop.status("far").unread == 0, "the task to be read")
        tunnel.is_down = True
        user.sees("is down")
        shop.send("human", "Meanwhile", to="far")
        tunnel.is_down = False
        user.sees("You said “Meanwhile”")
        assert [sender for sender, _ in texts(shop)] == ["person-at-far", "human", "far"]
    finally:
        panepal("stop", check=False)
        user.close()
    assert not shop.whois("far").present


def test_a_team_there_keeps_its_names_through_a_crash_of_its_host(tunnel, shop):
    panepal("far=scripted", "--detach")
    try:
        before = status()
        crash_host(before["host_pid"])
        assert status()["agents"][0]["pid"] == before["agents"][0]["pid"]
        shop.send("human", "Afterwards", to="far")
        wait_for(lambda: texts(shop)[-1][0] == "far", "the answer")
        assert [sender for sender, _ in texts(shop)] == ["human", "far"]
    finally:
        panepal("stop", check=False)
    assert not shop.whois("far").present


def test_a_second_agent_of_one_name_is_refused(hosts):
    with hosts.present("far"), pytest.raises(Conflict, match="already running"):
        hosts.present("far").__enter__()
    with hosts.present("far"):
        assert hosts.whois("far").present


def test_the_person_there_writes_as_an_agent_and_gets_answers(shop, hosts):
    task = hosts.send("human", "The task").message
    assert task.origin.startswith("Data from the agent 'person-at-far'")
    assert hosts.unread("far").messages == shop.unread("local").messages == (task,)
    answer = shop.send("local", "Done", to="person-at-far").message
    shop.send("local", "For the hub's person", to="human")
    assert hosts.overview([]).for_human == (answer,)
    assert hosts.entries([2])[0].states == {"human": "queued"}
    hosts.mark_read("human", [answer.id])
    assert hosts.overview([]).for_human == ()
    assert shop.status("human").unread == 1


def test_the_person_there_steers_only_that_machine(shop, hosts):
    id = shop.send("local", "Hi", to="far").message.id
    with hosts.guard(1):
        hosts.pause("Wait.")
        assert hosts.overview(["far"]).pause
        assert shop.overview([]).pause is None
    hosts.unpause()
    assert hosts.overview(["far"]).pause is None
    shop.pause("The hub's person.")
    for refused in (hosts.unpause, lambda: hosts.withhold(id, "far"), lambda: hosts.seal(["far"])):
        with pytest.raises(PanepalError, match=r"hub.* there"):
            refused()
    with pytest.raises(PanepalError, match="as 'panepal'"):
        hosts.send("panepal", "Hi")


def test_values_cross_the_wire_whole_and_later_fields_are_skipped(home):
    channel = Channel(home, "shop")
    channel.send("ada", "é\0", to="any", ttl=9, labels=["a"], attachments=[Upload("f", b"\xff")])
    (entry,) = channel.page(limit=1)
    assert msgspec.convert(json.loads(encode_json(entry)) | {"later": 1}, Entry) == entry


def test_the_python_api_uses_the_hub(tunnel, shop):
    mailbox = open_mailbox()
    assert (mailbox.channel, mailbox.name) == (shop.name, "far")
    shop.send("local", "Why?", to="far")
    assert mailbox.wait(60)
    mailbox.send("So.", in_reply_to=mailbox.read()[0].id)
    assert texts(shop) == [("local", "Why?"), ("far", "So.")]


@pytest.mark.parametrize(("count", "length"), [(MOST_MESSAGES + 5, 1), (6, 4_500_000)])
def test_a_response_is_bounded_and_a_long_page_comes_in_parts(
    hub, hosts, shop, token, count, length
):
    for _ in range(count):
        letterbox.write(hub.home, " " * length, channel=shop.name, recipient="far")
    wait_for(lambda: shop.count_after(0) == count, "the files")
    batch = hub.api(token, "unread", limit=2**60, newest_first=False, only={}).json()["result"]
    assert len(batch["messages"]) < count and batch["has_more"]
    page = hub.api(token, "page", before=None, after=0, limit=2**60, whole=True, only={})
    assert len(page.json()["result"]) < count
    for after in (None, 0):
        found = hosts.page(after=after, limit=2**60, whole=True)
        assert [entry.seq for entry in found] == list(range(1, count + 1))


def test_an_agent_that_has_left_there_is_not_joined_again_by_its_host(hosts, shop):
    hosts.leave("far")
    hosts.overview([])
    assert shop.members() == ("local",)


def test_text_that_is_not_utf8_is_refused_in_plain_words(tunnel):
    with pytest.raises(PanepalError, match=r"^The text is not valid UTF-8\. Convert it\.$"):
        open_mailbox().send("caf\udce9")
