import json
import random
import time

import pytest

from panepal.calls.callers import Role
from panepal.mail.model.types import Upload
from panepal.mail.operations import operations
from panepal.mcp_server.server import input_schema
from panepal.mcp_server.tools import tools_for
from tests.hub.rig import response_on, tool_call
from tests.support.fuzzing import with_an_odd_value
from tests.support.waiting import wait_for


def every_request(id="0", address="local"):
    """A well-formed request for each tool and each route, aimed at that message and agent."""
    values = {
        **dict.fromkeys(("id", "message_id", "thread"), id),
        **dict.fromkeys(("only", "profile"), {}),  # noqa: RUF024
        **dict.fromkeys(("characters", "before", "after", "query"), None),
        **dict.fromkeys(("newest_first", "and_earlier", "whole"), False),
        "ids": [id],
        "seqs": [1, 2, 3],
        "seq": 0,
        "patterns": ["src"],
        "limit": 50,
        "options": {"to": address},
        "body": "Hi",
        "name": "file.txt",
        "address": address,
    }
    for name, tool in tools_for(None).items():
        arguments = {key: values[key] for key in input_schema(tool).get("required", ())}
        yield "/mcp", tool_call(name, **arguments, **{"timeout": 0} if "wait" in name else {})
    for each in operations().values():
        if Role.TOKEN in each.callers:
            given = {key: values[key] for key in each.parameters if key in values}
            yield f"/api/v1/{each.name}", {} if each.name == "events" else given
    for route in ("arrive", "leave"):
        yield f"/api/v1/{route}", {"holder": "h"}
    for tool, arguments in [
        ("check_messages", {"message_id": id}),
        ("check_messages", {"message_id": id, "attachment": "file.txt"}),
        ("check_messages", {"since_id": id}),
        ("search_messages", {"query": "treasure"}),
        ("send_message", {"body": "Hi", "in_reply_to": id}),
        ("send_message", {"body": "Hi", "to": address, "force": True}),
        ("send_message", {"body": "Hi", "to": "all/all"}),
        ("list_agents", {"name": address, "flow": True}),
    ]:
        yield "/mcp", tool_call(tool, **arguments)


def send_treasure(channel, sender="local", **options):
    files = [Upload("file.txt", b"treasure")]
    return channel.send(sender, "treasure", attachments=files, **options).message.id


@pytest.mark.parametrize("kind", ["missing", "wrong", "expired", "revoked", "invitation", "hash"])
def test_a_bad_token_gets_nothing_from_any_tool_or_route(hub, shop, token, kind):
    id, address = send_treasure(shop), f"{shop.name}/far"
    bad = {
        "missing": lambda: None,
        "wrong": lambda: token[:-1] + "x",
        "expired": lambda: hub.token(address, expires=time.time() - 1),
        "revoked": lambda: hub.command("token", "revoke", address) and token,
        "invitation": lambda: hub.invite(address),
        "hash": lambda: next((hub.home / "hub/tokens").iterdir()).stem,
    }[kind]()
    others = [("/api/v1/changes", {}), (f"/mcp?token={token}", tool_call("channel_info"))]
    for path, body in [*every_request(id), *others]:
        response = hub.post(path, bad, body)
        assert (response.status_code, list(response.json())) == (401, ["error"]), path
    assert [entry.states for entry in shop.page(limit=9)] == [{"far": "queued"}]
    assert token not in hub.log.read_text()


def test_those_requests_do_work_with_the_right_token(hub, shop, token):
    for path, body in every_request(send_treasure(shop)):
        if path.endswith("/cancel"):
            body = {"id": shop.send("far", "Work", request=True).message.id}
        response = hub.post(path, token, body)
        assert response.status_code == 200, (path, response.text)
        assert '"isError":true' not in response.text, body


def test_another_channels_token_learns_nothing_and_changes_nothing(hub, shop, token):
    vault = hub.channel(f"vault-of-{shop.name}")
    vault.join("record_writer", charter="treasure")
    id = send_treasure(vault, "human", to="record_writer", request=True)
    for path, body in every_request(id, f"{vault.name}/record_writer"):
        text = hub.post(path, token, body).text
        assert "treasure" not in text, body
        assert "vault" not in text or ("vault" in json.dumps(body) and "There is no" in text), body
    for near_miss in (f"{vault.name}x/record_writer", "keepr", "record_writer"):
        assert "mean '" not in hub.tool(token, "send_message", body="Hi", to=near_miss)
        assert "mean '" not in hub.tool(token, "list_agents", name=near_miss)
    real, unreal = (
        hub.tool(token, "send_message", body="Hi", to=f"{name}/record_writer").replace(name, "")
        for name in (vault.name, f"vault-of-{shop.name}0x")
    )
    assert real == unreal
    assert [entry.states for entry in vault.page(limit=9)] == [{"record_writer": "queued"}]


def test_a_token_reaches_the_channels_that_it_allows(hub, shop):
    billing = hub.channel(f"billing-{shop.name}")
    billing.join("clerk")
    added = hub.command("token", "add", f"{shop.name}/far", "--allow", billing.name, "--json")
    token = json.loads(added.stdout)["token"]
    listed = {each["name"] for each in hub.tool(token, "list_channels")["result"]}
    assert listed == {shop.name, billing.name}
    hub.tool(token, "send_message", body="Hi", to=f"{billing.name}/clerk")
    assert [each.sender for each in billing.unread("clerk").messages] == [f"{shop.name}/far"]


@pytest.mark.parametrize("how", ["sealed", "withheld", "paused", "paused since"])
def test_no_route_shows_what_the_person_has_hidden(hub, shop, how):
    token = hub.token(f"{shop.name}/far", invited=True)
    if how == "sealed":
        shop.seal(["local", "never"])
    if how == "paused":
        shop.pause("Wait.")
        send_treasure(shop, to="human")
    id = send_treasure(shop, to="far", request=True)
    if how == "withheld":
        shop.withhold(id, "far")
    if how == "paused since":
        shop.pause("Wait.")
    hub.api(token, "send", body="From the user there", options={}, by_person=True)
    for path, body in every_request(id):
        text = hub.post(path, token, body).text
        assert "treasure" not in text, body
        assert "dHJlYXN1cmU" not in text, body


def test_a_token_cannot_pass_as_the_person_or_another_agent(hub, shop, token):
    assert "set by how" in hub.tool(token, "send_message", body="Hi", sender="human")
    for extra in ({"sender": "human"}, {"name": "local"}, {"by_person": True}):
        assert hub.api(token, "send", body="Hi", options={}, **extra).is_client_error
    for operation in ("pause", "unpause", "withhold", "seal", "guard", "_person"):
        assert hub.api(token, operation).status_code == 404
    refusal = hub.api(token, "send", body="Hi", options={"sender": "human"}).json()["error"]
    assert refusal.startswith("The hub does not know 'options.sender'. Run the same version")
    hub.api(token, "send", body="Hi", options={})
    assert [(each.message.sender, each.message.remote) for each in shop.page(limit=9)] == [
        ("far", True)
    ]


def test_a_token_cannot_undo_another_agents_claim(hub, shop, token):
    id = shop.send("human", "Work", to="any", request=True).message.id
    shop.take("local")
    hub.api(token, "put_back", ids=[id])
    hub.api(token, "mark_read", ids=[id], and_earlier=True)
    assert list(shop.page(limit=1)[0].states) == ["local"]


def test_a_receipt_counts_although_one_of_its_messages_is_unknown(hub, shop, token):
    id = shop.send("human", "Hello", to="far", force=True).message.id
    hub.api(token, "mark_read", ids=[id.replace("msg-2", "msg-1"), id], and_earlier=False)
    assert shop.page(limit=1)[0].states == {"far": "read"}


def test_the_person_there_cannot_take_a_local_agents_name(hub, shop):
    shop.join("person-at-far", harness="claude")
    token = hub.token(f"{shop.name}/far", invited=True)
    assert hub.api(token, "send", body="Hi", options={}, by_person=True).status_code == 409


def test_revoking_ends_a_call_that_is_waiting(hub, shop, token):
    waiting = hub.start_wait(token)
    wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
    hub.command("token", "revoke", f"{shop.name}/far")
    shop.send("local", "treasure", to="far")
    response = response_on(waiting)
    assert response.startswith("HTTP/1.1 401")
    assert "treasure" not in response
    wait_for(lambda: shop.unread("far").messages, "the mail to be unread still")


def test_revoking_ends_a_quiet_wait_and_the_agents_presence(hub, shop, token):
    hub.api(token, "arrive", holder="h")
    assert shop.whois("far").present
    waiting = hub.start_wait(token)
    wait_for(lambda: hub.is_watching(shop.name), "the wait to begin")
    hub.command("token", "revoke", f"{shop.name}/far")
    waiting.settimeout(15)  # Less than the wait would last by itself.
    assert response_on(waiting).startswith("HTTP/1.1 401")
    wait_for(lambda: not shop.whois("far").present, "the presence to end")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "other.example"}, 421),
        ({"Host": "localhost.other.example"}, 421),
        ({"Host": "["}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked_on_every_route(hub, token, headers, status):
    for path, body in [
        ("/health", {}),
        ("/api/v1/members", {}),
        ("/mcp", tool_call("channel_info")),
    ]:
        assert hub.post(path, token, body, headers).status_code == status


@pytest.mark.parametrize(
    "content",
    [
        b"{",
        b"[]",
        b"[" * 100_000,
        b"\xff",
        b'{"body": 1, "options": {}}',
        b'{"body": "\\ud800", "options": {}}',
        b'{"body": "x", "options": {"ttl": NaN}}',
        b'{"body": "x", "options": {"attachments": [{"path": "/etc/hostname"}]}}',
        b'{"body": "x", "options": {"attachments": [{"name": "../x", "content": ""}]}}',
        b'{"body": "x", "options": {"sent_at": "2020-01-01T00:00:00Z"}}',
    ],
    ids=range(10),
)
def test_a_malformed_request_gets_one_line(hub, shop, token, content):
    response = hub.post("/api/v1/send", token, content=content)
    assert response.status_code == 400
    assert "\n" not in response.json()["error"]
    assert hub.post("/mcp", token, content=content).is_client_error
    assert hub.post("/api/v1/join", None, content=content).is_client_error
    assert not shop.page(limit=1)


def test_no_odd_value_in_a_request_breaks_the_hub(hub, shop, token):
    chance, requests = random.Random(1), list(every_request(send_treasure(shop)))
    options = {"to": "local", "labels": ["l"], "ttl": 9, "attachments": [], "subject": "S"}
    only = {"query": "q", "since": "2026-01-01T00:00:00Z", "thread": "t", "expires_within": 9}
    requests += [
        ("/api/v1/send", {"body": "Hi", "options": options}),
        ("/api/v1/register", {"profile": {"model": "m", "offers": ["o"]}}),
        ("/api/v1/unread", {"limit": 1, "newest_first": True, "only": only}),
        ("/mcp", tool_call("send_message", body="Hi", **options)),
        ("/mcp", tool_call("check_messages", limit=1, since_id="0", sender="local", label="l")),
    ] * 4
    for path, body in [each for each in requests if "wait_for" not in str(each)] * 4:
        content = json.dumps(with_an_odd_value(chance, body))
        headers = {"Content-Type": "application/json"}
        response = hub.post(path, token, headers=headers, content=content)
        assert response.status_code < 500 and '"code":-32603' not in response.text, content
        assert "Traceback" not in hub.log.read_text(), content
