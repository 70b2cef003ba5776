import base64
import json

import pytest

from panepal.mcp_server.tools import tools_for
from tests.hub.rig import response_on, tool_call
from tests.support.waiting import wait_for


def bodies(result):
    return [message["body"] for message in result["messages"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_real_client_gets_the_same_tools_under_its_tokens_name(hub, shop, token, mode):
    shop.send("local", "Hello", to="far")
    async with hub.client(token, mode=mode) as client:
        assert 'the agent "far"' in client.instructions
        assert [tool.name for tool in (await client.list_tools()).tools] == list(tools_for(None))
        assert bodies((await client.call_tool("check_messages")).structured_content) == ["Hello"]
        await client.call_tool("send_message", {"body": "Back", "to": "local"})
    (back,) = shop.unread("local").messages
    assert (back.sender, back.body, back.remote) == ("far", "Back", True)
    assert [each.id for each in shop.overview(["local"]).to_wake["local"]] == [back.id]
    wait_for(lambda: shop.page(limit=2)[0].states == {"far": "read"}, "the receipt")


@pytest.mark.parametrize("to", ["far", "any", None])
def test_a_waiting_call_gets_mail_as_it_comes(hub, shop, token, to):
    waiting = hub.start_wait(token)
    wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
    shop.send("human", "Not for it", to="local")
    shop.send("local", "For it", to=to)
    result = json.loads(response_on(waiting).partition("\n\n")[2])["result"]
    assert bodies(result["structuredContent"]) == ["For it"]


def test_a_pause_holds_a_waiting_call_until_it_is_lifted(hub, shop, token):
    shop.pause("Wait.")
    shop.send("local", "Held", to="far")
    assert hub.tool(token, "wait_for_message", timeout=0.2)["timed_out"]
    waiting = hub.start_wait(token)
    shop.unpause()
    assert "Held" in response_on(waiting)


@pytest.mark.parametrize("how", ["hangs up", "cancels"])
def test_mail_is_not_lost_to_a_wait_that_was_given_up(hub, shop, token, how):
    waiting = hub.start_wait(token)
    wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
    if how == "cancels":
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        hub.post("/mcp", token, cancel)
        assert "cancelled" in response_on(waiting)
    waiting.close()
    shop.send("local", "Still here", to="far")
    assert bodies(hub.tool(token, "wait_for_message")) == ["Still here"]


def test_attachments_travel_as_content_and_never_as_paths(hub, shop, token, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    for path in (str(tmp_path / "private.txt"), "pyproject.toml"):
        refusal = hub.tool(token, "send_message", body="x", attachments=[{"path": path}])
        assert "cannot name a path" in refusal
    content = bytes(range(256)) * 4096 * 10
    files = [{"name": name, "base64": base64.b64encode(content).decode()} for name in "abc"]
    id = hub.tool(token, "send_message", body="Three of 10 MiB", attachments=files)["id"]
    assert shop.attachment(id, "c") == content
    assert str(hub.home) not in json.dumps(hub.tool(token, "check_messages", message_id=id))
    page = hub.tool(token, "check_messages", message_id=id, attachment="a")
    assert content.startswith(base64.b64decode(page["base64"]))


@pytest.mark.parametrize(
    ("headers", "changes", "status"),
    [
        ({"Accept": "text/html"}, {}, 406),
        ({"Content-Type": "text/plain"}, {}, 400),
        ({"MCP-Protocol-Version": "1999-01-01"}, {}, 400),
        ({}, {"jsonrpc": "1.0"}, 400),
        ({}, {"id": True}, 400),
        ({}, {"params": {"name": "wait_for_message", "arguments": []}}, 200),
    ],
)
def test_a_malformed_wait_is_refused_and_takes_no_mail(hub, shop, token, headers, changes, status):
    shop.send("local", "Kept", to="far")
    response = hub.post("/mcp", token, tool_call("wait_for_message") | changes, headers)
    assert response.status_code == status
    assert "Kept" not in response.text
    assert shop.unread("far").messages
