"""The real letterbox and panepal on one channel."""

import json
import subprocess

import mcp
import pytest

from tests.mail import letterbox
from tests.mail.talk import entry
from tests.mcp_server.client import agent, call
from tests.support.command import panepal
from tests.support.waiting import until


@pytest.fixture(scope="module")
def command():
    return letterbox.install()


@pytest.fixture
def launched(command, channel, home, tmp_path):
    """letterbox's launcher, running `cat` as the agent 'lb'."""
    harness = 'command = "cat"\ndefault_args = []\nnotification_template = "mail"\n'
    (tmp_path / "letterbox.toml").write_text(f"[harness.gemini]\n{harness}")
    with subprocess.Popen(
        [command, "gemini", "--channel", "c", "--as", "lb"],
        env=letterbox.environment(home),
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    ) as launcher:
        yield
        launcher.terminate()


async def test_each_reads_the_other_and_sees_it_as_present(command, launched, channel, home):
    await until(lambda: "lb" in channel.status("ada").participants, "letterbox to start")
    arguments = ["mcp", "--channel", "c", "--as", "lb", "--instance-id", "lb-1"]
    server = mcp.StdioServerParameters(
        command=command, args=arguments, env=letterbox.environment(home)
    )
    async with agent("ada") as ours, mcp.Client(server, mode="legacy") as theirs:
        our_info, their_info = await call(ours, "channel_info"), await call(theirs, "channel_info")
        assert our_info["participants"] == their_info["participants"] == ["ada", "lb"]
        assert their_info.keys() <= our_info.keys()

        asked = await call(ours, "send_message", body="héllo", to="lb", request=True, labels=["x"])
        (their_copy,) = (await call(theirs, "check_messages"))["messages"]
        assert (their_copy["sender"], their_copy["body"]) == ("ada", "héllo")
        await until(lambda: entry(channel, asked["id"]).states == {"lb": "read"}, "the read mark")

        answered = await call(theirs, "send_message", body="hi", to="ada", in_reply_to=asked["id"])
        (our_copy,) = (await call(ours, "wait_for_message"))["messages"]
        assert (our_copy["id"], our_copy["body"]) == (answered["id"], "hi")
        assert their_copy.keys() <= our_copy.keys()
        assert answered.keys() <= asked.keys()
        assert entry(channel, asked["id"]).request == "answered"

        lists = [await side.call_tool("list_channels", {}) for side in (ours, theirs)]
        for listed in lists:
            assert listed.structured_content == {"result": [json.loads(listed.content[0].text)]}
            assert listed.structured_content["result"][0].keys() == {"name", "last_activity"}
        for side in (ours, theirs):
            latest = await side.call_tool("check_latest_message", {})
            assert latest.structured_content == {"result": None}

    second = panepal("mcp", "--channel", "c", "--as", "lb", check=False)
    assert (second.returncode, "already running" in second.stderr) == (1, True)


def test_both_list_and_tail_a_channel_alike(command, channel, home):
    channel.send("ada", "one", subject="s")
    letterbox.write(home, "two")

    def theirs(*arguments):
        environment = letterbox.environment(home)
        return subprocess.check_output([command, *arguments], env=environment, text=True)

    assert panepal("list-channels").stdout == theirs("list-channels")
    lines = (panepal("tail", "--channel", "c").stdout, theirs("tail", "--channel", "c"))
    for ours, other in zip(*(map(json.loads, each.splitlines()) for each in lines), strict=True):
        assert all(ours[key] == other[key] for key in other.keys() - {"metadata"})
    dry_run = ("prune", "--channel", "c", "--keep-last", "1")
    assert panepal(*dry_run, "--include-unread").stdout == theirs(*dry_run)
