"""`panepal mcp` as a real process."""

import asyncio
import json
import os
import random
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from panepal import locks
from panepal.mcp_server import stdio
from panepal.paths import tools_sign
from tests.mail.talk import channel_with, read, shown, unread
from tests.mcp_server.client import Raw, agent, bodies, call, refusal
from tests.support.command import PANEPAL, panepal
from tests.support.waiting import until, wait_for


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mail_for_an_offline_agent_survives_restarts_of_its_server(channel, mode):
    channel.send("ada", "waiting", to="bob")
    async with agent("bob", mode=mode) as bob:
        assert (await call(bob, "channel_info"))["participants"] == ["bob"]
    async with agent("bob", mode=mode) as bob:
        assert await bodies(bob) == ["waiting"]
    assert unread(channel, "bob") == []


async def test_agents_of_two_projects_find_each_other_and_hand_over_work(home, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    channel_with(home, channel="billing").check_writable()
    async with agent("ada", "--project", tmp_path) as ada, agent("dee", channel="billing") as dee:
        await call(dee, "set_profile", offers=["tax"], model="m1")
        (found,) = (await call(ada, "list_agents", query="tax"))["agents"]
        assert (found["address"], found["present"]) == ("billing/dee", True)

        outside = [{"path": str(home / "receipts" / "c.jsonl")}]
        assert "outside" in await refusal(ada, "send_message", body="x", attachments=outside)
        waiting = asyncio.create_task(call(dee, "wait_for_message"))
        work = {"body": "rate?", "to": "billing/any", "request": True, "key": "k"}
        sent = await call(ada, "send_message", attachments=[{"path": "notes.txt"}], **work)
        assert sent["notified"] == ["billing/dee"]
        assert "key 'k' was used" in await refusal(ada, "send_message", **work)
        (message,) = (await waiting)["messages"]
        assert Path(message["attachments"][0]["path"]).read_text() == "notes"
        await call(dee, "send_message", body="19%", in_reply_to=message["id"])
        assert await bodies(ada, "wait_for_message") == ["19%"]

        pinging = asyncio.create_task(call(ada, "list_agents", name="dee", ping=True, flow=True))
        (ping,) = (await call(dee, "wait_for_message"))["messages"]
        await call(dee, "send_message", body="pong", in_reply_to=ping["id"])
        result = await pinging
        assert result["round_trip_seconds"] > 0
        assert {"sender": "ada", "recipient": "billing/any", "count": 1} in result["flow"]


async def test_with_no_channel_it_stays_connected_and_says_that_it_is_dormant(channel, home):
    async with agent(None) as dormant:
        info = await call(dormant, "channel_info")
        assert (info["bridged"], "dormant" in info["detail"]) == (False, True)
        assert "dormant" in await refusal(dormant, "send_message", body="x")
        assert (await call(dormant, "list_channels"))["name"] == "c"
    assert os.listdir(home / "channels") == ["c"]


def test_run_by_hand_it_says_what_it_is_for():
    ours, theirs = os.openpty()
    result = subprocess.run([PANEPAL, "mcp"], stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    assert (result.returncode, "MCP server for a harness to run" in result.stderr) == (2, True)


async def test_a_panes_server_tells_the_host_once_its_tools_are_fetched(channel, home):
    async with agent("bob", "--pane") as client:
        assert not tools_sign(home, "c", "bob").exists()
        await client.list_tools()
        assert tools_sign(home, "c", "bob").exists()


async def test_a_panes_own_servers_are_accepted_and_a_second_agent_is_refused(channel):
    with channel.present("bob"):
        second = panepal("mcp", "--channel", "c", "--as", "bob", check=False)
        assert (second.returncode, "already running" in second.stderr) == (1, True)
        async with (
            agent("bob", "--pane") as one,
            agent("bob", "--pane", "--role", "Review.") as two,
        ):
            assert 'agent "bob"' in two.instructions
            assert "here: ada." in two.instructions
            assert "Your role: Review." in two.instructions
            channel.send("ada", "once")
            assert await bodies(one) + await bodies(two) == ["once"]
        await until(lambda: channel.status("ada").participants == ("bob",), "presence")


def test_a_cancelled_read_loses_no_mail(channel, home):
    with Raw("bob") as bob:
        channel.send("ada", "during the call")
        # The lock holds the read up until it has been cancelled.
        with locks.holding(home / "locks" / "c" / "_write.lock"):
            bob.start(1, "check_messages")
            bob.send("notifications/cancelled", requestId=1)
            bob.send("ping", 2)
            while bob.receive()["id"] != 2:
                pass
        bob.start(3, "wait_for_message")
        assert [message["body"] for message in bob.result(3)["messages"]] == ["during the call"]

        # A wait's FIFO outlasts its result, and would be taken for that of the next wait.
        bells = home / "bells" / "c"
        wait_for(lambda: not any(bells.glob("*")), "the first wait to end")
        bob.start(4, "wait_for_message")
        wait_for(lambda: any(bells.glob("[!.]*")), "the second wait")
        bob.send("notifications/cancelled", requestId=4)
        wait_for(lambda: not any(bells.glob("*")), "the second wait to end")
        channel.send("ada", "after the wait")
        assert unread(channel, "bob") == ["after the wait"]


def test_a_late_cancellation_brings_mail_back_until_it_proves_to_be_a_habit(channel, monkeypatch):
    monkeypatch.setattr(stdio, "_CROSSING_SECONDS", 3600)
    receipts = stdio.StdioReceipts()
    for request, (body, expected) in enumerate([("first", ["first"]), (None, []), ("next", [])]):
        if body:
            channel.send("ada", body)
        receipts.expect(request, channel.of("bob"), [channel.take("bob").messages[0].id])
        receipts.write(json.dumps({"id": request, "result": {}}))
        receipts.cancel(str(request))
        assert unread(channel, "bob") == expected


def test_opencode_which_cancels_every_finished_call_gets_its_mail_once(channel):
    channel.send("ada", "once")
    with Raw("bob", "opencode") as bob:
        for request, count in ((1, 1), (2, 0)):
            bob.start(request, "check_messages")
            assert len(bob.result(request)["messages"]) == count
            bob.send("notifications/cancelled", requestId=request)


def test_killing_the_server_at_random_loses_no_mail_in_either_direction(channel):
    chance, received, acknowledged = random.Random(1), [], []
    waiting = [channel.send("ada", f"in {number}").message.body for number in range(300)]
    for round in range(4):
        with Raw("bob") as bob, suppress(ValueError, BrokenPipeError):
            threading.Timer(chance.uniform(0.03, 0.2), bob.process.kill).start()
            for id in range(1, 10**6, 2):
                bob.start(id, "check_messages", limit=1)
                received += [message["body"] for message in bob.result(id)["messages"]]
                bob.start(id + 1, "send_message", body=f"out {round} {id}")
                bob.result(id + 1)
                acknowledged.append(f"out {round} {id}")
    assert set(received + read(channel, "bob")) == set(waiting)
    assert set(acknowledged) <= set(unread(channel, "ada"))


def test_malformed_and_deep_requests_are_answered_and_end_nothing(channel):
    with Raw("bob") as bob:
        bob.write("cancelled {")
        deep = "[" * 50_000 + "]" * 50_000
        bob.write('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"x":' + deep + "}}")
        bob.start(2, "send_message", body="still here")
        responses = [bob.receive()]
        while responses[-1].get("id") != 2:
            responses.append(bob.receive())
        assert any("error" in response for response in responses[:-1])
    assert shown(channel) == ["still here"]


def test_a_client_that_gives_up_on_its_probe_is_served_after_a_handshake(channel):
    with Raw("bob", probes=True) as bob:
        bob.start(1, "send_message", body="hello")
        bob.result(1)
        bob.process.stdin.close()
        assert bob.process.wait(30) == 0
    assert shown(channel) == ["hello"]


def test_sigterm_ends_it_and_removes_its_pid_file(channel, home):
    with Raw("bob") as bob:
        assert (home / "locks" / "c" / "bob.pid").exists()
        bob.process.terminate()
        bob.process.wait(60)
    assert not (home / "locks" / "c" / "bob.pid").exists()
