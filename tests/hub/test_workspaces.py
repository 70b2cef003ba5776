"""Every operation, tool and route, tried with the token of another workspace."""

import itertools
import json
import time
from dataclasses import fields, is_dataclass
from inspect import Parameter

import pytest
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher

from panepal.hub.tokens import Grant, Tokens
from panepal.mail.operations import operations
from panepal.mail.service import workspaces
from panepal.mail.store import workspaces as stored
from panepal.mcp_server.tools import ALL_TOOLS
from tests.cli.in_process import panepal
from tests.hub import neighbours
from tests.hub.a2a.caller import asking, client_of, gist
from tests.hub.neighbours import PRIVATE, VICTIMS
from tests.hub.rig import RunningHub, response_on, tool_call
from tests.mail.talk import files_with, read, shown
from tests.support.channel import Channel
from tests.support.waiting import wait_for

CARD = "/.well-known/agent-card.json"
_ADDRESSES = ("to", "address", "name", "agent", "sender", "query")
_IDS = ("id", "in_reply_to", "message_id", "since_id", "thread", "after")
_REQUIRED = {"body": "Hello", "limit": 99, "seq": 0, "seqs": [1, 2], "timeout": 0, "ping": False}
_REQUIRED |= {"attachment": "a.txt", "patterns": ["*"], "reason": "x", "act": True}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with RunningHub(tmp_path_factory.mktemp("hub") / "home", "--max-rate", 10000) as running:
        running.private_ids = neighbours.set_up(running.home)
        yield running


def shop_of(hub, workspace):
    return Channel(stored.home_of(hub.home, workspace), "shop")


def token_of(hub, workspace, name="far"):
    """The widest that there is, under the address of a private agent of the others."""
    shop = shop_of(hub, workspace)
    shop.join(name)
    return Tokens(shop.store.home).add(Grant("shop", name, None, time.time(), None, invited=True))


def aimed_at(parameters, address, id):
    """Arguments that name the address and the id wherever they can, alone and together."""
    for is_addressed, has_id in itertools.product((True, False), repeat=2):
        values = {**_REQUIRED, "ids": [id], "names": [address], "name": "a.txt"}
        values |= dict.fromkeys(_ADDRESSES * is_addressed, address) | dict.fromkeys(
            _IDS * has_id, id
        )
        arguments = {}
        for name, each in parameters.items():
            if is_dataclass(each.type):
                arguments[name] = {
                    f.name: values[f.name] for f in fields(each.type) if f.name in values
                }
            elif name in values or each.default is Parameter.empty:
                arguments[name] = values.get(name, id)
        yield arguments


def attempts(hub, token, workspace):
    """Each request and its response, with the workspace's name and its id taken out."""
    id = hub.private_ids.get(workspace, hub.private_ids["north"])
    responses = []
    for name in ("ada", "far", "human", "all"):
        address = f"{workspace}:shop/{name}"
        for operation in operations().values():
            for arguments in aimed_at(operation.parameters, address, id):
                responses.append((operation.name, json.dumps(arguments)))
        for tool, declared in ALL_TOOLS.items():
            for arguments in aimed_at(declared.parameters, address, id):
                responses.append(("/mcp", json.dumps(tool_call(tool, **arguments))))
        for task in ({}, {"taskId": id}):
            message = {"messageId": address, "role": "ROLE_USER", "parts": [{"text": "Hi"}], **task}
            params = {"id": id, "message": message, "configuration": {"returnImmediately": True}}
            for method in JsonRpcDispatcher.METHOD_TO_MODEL:
                if task or method != "SendStreamingMessage":
                    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                    responses.append((f"/a2a/{address}", json.dumps(call)))
        for path in (CARD, "/tasks", f"/tasks/{id}", f"/tasks/{id}:subscribe"):
            responses.append((f"/a2a/{address}{path}", None))
        responses.append((f"/a2a/{address}/tasks/{id}:cancel", "{}"))
    responses += [(path, None) for path in (CARD, "/capabilities", "/health")]
    with hub.session(token, {"A2A-Version": "1.0"}) as http:
        for path, body in dict.fromkeys(responses):
            url = path if path.startswith("/") else f"/api/v1/{path}"
            response = http.request("POST" if body else "GET", url, content=body)
            assert response.status_code < 500, (url, body, response.text)
            asked, said = (
                text.replace(id, "ID").replace(f"{workspace}:", "W:")
                for text in (f"{url} {body}", response.text)
            )
            yield asked, response.status_code, said


def test_the_attempts_would_find_private_things_in_ones_own_workspace(tmp_path):
    with RunningHub(tmp_path / "hub", "--max-rate", 10000) as hub:
        hub.private_ids = neighbours.set_up(hub.home)
        before = neighbours.private_state(hub.home)
        token = token_of(hub, "north")
        found = (
            asked.split()[0] for asked, _, said in attempts(hub, token, "north") if PRIVATE in said
        )
        missing = {"/api/v1/get", "/api/v1/page", "/api/v1/agents", "/api/v1/channels", "/mcp"}
        while missing:
            missing.discard(next(found))
        assert neighbours.private_state(hub.home) != before


def test_a_connected_workspace_gets_and_changes_only_what_is_public(hub):
    before, token = neighbours.private_state(hub.home), token_of(hub, "friend")
    for victim in VICTIMS:
        replies = list(attempts(hub, token, victim))
        assert [asked for asked, _, said in replies if PRIVATE in said] == []
        assert {asked.split()[0] for asked, _, said in replies if "open to all" in said} == {
            *("/api/v1/agents", "/api/v1/whois", "/mcp", f"/a2a/W:shop/ada{CARD}")
        }
        arrived = [one.message for one in shop_of(hub, victim).page(999)][2:]
        assert {(one.sender, one.recipient) for one in arrived} == {("friend:shop/far", "ada")}
    assert neighbours.private_state(hub.home) == before
    assert files_with(stored.home_of(hub.home, "friend"), PRIVATE) == []


def test_a_workspace_that_is_not_connected_looks_like_one_that_does_not_exist(hub):
    def replies(victim):
        """From a new workspace each time, as the attempts change their own."""
        own = workspaces.add(hub.home, "newcomer")
        workspaces.connect(own, workspaces.invite(stored.named(hub.home, "friend")))
        found = list(attempts(hub, token_of(hub, "newcomer"), victim))
        workspaces.remove(own, delete=True)
        assert [one for one in found if PRIVATE in one[2] or "open to all" in one[2]] == []
        # A result may hold times and new ids, but a refusal is the same word for word.
        is_refusal = lambda said: '"error"' in said or '"isError":true' in said  # noqa: E731
        return [(asked, status, is_refusal(said) and said) for asked, status, said in found]

    before = neighbours.private_state(hub.home), shown(shop_of(hub, "north"))
    assert replies("north") == replies("nowhere")
    assert (neighbours.private_state(hub.home), shown(shop_of(hub, "north"))) == before


def test_namesakes_in_two_workspaces_wait_and_are_present_apart(hub):
    tokens = {name: token_of(hub, name, "twin") for name in ("friend", "stranger")}
    waits = {name: hub.start_wait(token) for name, token in tokens.items()}
    for name, token in tokens.items():
        assert hub.api(token, "arrive", holder=name).status_code == 200
        shop_of(hub, name).send("human", f"For {name}", to="twin")
    for name, wait in waits.items():
        reply = json.loads(response_on(wait).partition("\n\n")[2])["result"]["structuredContent"]
        assert [one["body"] for one in reply["messages"]] == [f"For {name}"]
    for forged in (tokens["friend"].replace("friend.", name) for name in ("", "north.", "../.")):
        assert hub.api(forged, "members").status_code == 401


async def test_an_a2a_task_reaches_a_connected_workspaces_public_agent(hub):
    theirs = shop_of(hub, "stranger")
    theirs.join("open", public=True)
    url = f"{hub.url}/a2a/stranger:shop/open"
    async with client_of(url, token_of(hub, "friend", "crm"), "HTTP+JSON") as client:
        stream = client.send_message(asking("Across"))
        task = (await anext(stream)).task
        assert read(theirs, "open") == ["Across"]
        theirs.send("open", "Back", in_reply_to=task.id)
        assert [gist(event) async for event in stream] == [
            ("artifact", "Back"),
            ("completed", None),
        ]


def test_a_machine_joins_its_workspace_and_is_cut_off_when_that_is_removed(hub, project):
    hub.command("workspace", "add", "passing")
    line = hub.command("token", "invite", "lab/laptop", "--workspace", "passing").stdout
    panepal(*line.split()[1:])
    panepal("send", "Hello")
    assert shown(Channel(hub.home / "workspaces/passing", "lab")) == ["Hello"]
    assert not hub.channel("lab").exists() and "lab/" not in hub.command("token", "list").stdout
    waiting = hub.start_wait(token_of(hub, "passing"))
    wait_for(lambda: any(hub.home.glob("workspaces/passing/bells/shop/*")), "the wait")
    hub.command("workspace", "remove", "passing", "--delete")
    assert response_on(waiting).startswith("HTTP/1.1 401")
    assert "refused the token" in panepal("send", "Again", check=False).stderr
    hub.command("workspace", "add", "passing")
