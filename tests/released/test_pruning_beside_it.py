"""A released process keeps an offset into the journal and an index, which pruning replaces."""

import json
import subprocess

import mcp

from panepal.mail.operations import upkeep
from tests.mail.talk import channel_with, files_with, read
from tests.mcp_server.client import bodies, call
from tests.released.install import install


async def test_released_readers_miss_and_repeat_nothing_through_pruning_and_deleting(home):
    shop, program = channel_with(home, "ada", "bob", "old", channel="shop"), install() / "panepal"
    where, journal = ["--home", str(home), "--channel", "shop"], home / "receipts/shop.jsonl"
    server = mcp.StdioServerParameters(command=str(program), args=["mcp", *where, "--as", "old"])
    with subprocess.Popen([program, "tail", "-f", *where], stdout=subprocess.PIPE) as tail:

        def send(body, to):
            id = shop.send("ada", body, to=to).message.id
            assert json.loads(tail.stdout.readline())["body"] == body
            return id

        try:
            async with mcp.Client(server) as old:
                for _ in range(2):
                    for number in range(10):
                        send(f"Read {number}", "old")
                        assert await bodies(old) == [f"Read {number}"]
                    secret = send("zq7hunter2x9", "bob")
                    send("Waiting", "old")
                    await call(old, "channel_info")
                    size = journal.stat().st_size
                    upkeep.delete(shop.mail, secret)
                    assert len(shop.prune(keep_last=0, delete=True).ids) >= 10
                    assert journal.stat().st_size < size
                    send("After", "old")
                    assert await bodies(old) == ["Waiting", "After"]
                    assert files_with(home, "zq7hunter2x9") == []
                await call(old, "send_message", body="From the release", to="bob")
            assert (read(shop, "bob"), read(shop, "old")) == (["From the release"], [])
        finally:
            tail.kill()
