"""Cards, refusals and the hub's limits, as they are on the wire."""

import json
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, aclosing

import pytest
from a2a import types
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import ParseDict

from panepal.hub.tokens import Tokens
from tests.cli.mail.test_docs import blocks
from tests.hub import rig
from tests.hub.a2a.caller import BINDINGS, asking, client_of, first_task
from tests.mail.talk import shown
from tests.support import server_process
from tests.support.waiting import until, wait_for

CARD = "/.well-known/agent-card.json"
VERSION = {"A2A-Version": "1.0"}


def card_in(response):
    card = ParseDict(response.json(), types.AgentCard())
    validate_proto_required_fields(card)
    return card


def message(*parts, **fields):
    return {"messageId": "m", "role": "ROLE_USER", "parts": list(parts), **fields}


def test_a_card_is_made_from_the_profile_and_follows_it(hub, shop, token):
    shop.join("local", harness="claude", offers=["Code reviews"], charter="Guards the till.")
    path = f"/a2a/{shop.name}/local{CARD}"
    response = hub.request("GET", path, token)
    card = card_in(response)
    assert (card.name, card.description) == (
        f"{shop.name}/local",
        "Guards the till.\nIt runs claude.",
    )
    assert [skill.name for skill in card.skills] == ["Any task", "Code reviews"]
    assert [(one.url, one.protocol_binding) for one in card.supported_interfaces] == [
        (f"{hub.url}/a2a/{shop.name}/local", binding) for binding in BINDINGS
    ]
    assert card_in(hub.request("GET", f"/a2a/{shop.name}/any{CARD}", token)).skills == card.skills
    unchanged = {"If-None-Match": response.headers["etag"]}
    assert hub.request("GET", path, token, unchanged).status_code == 304
    shop.join("local", charter="Counts the till.")
    assert hub.request("GET", path, token, unchanged).status_code == 200


async def test_the_hubs_card_needs_no_token_names_no_agent_and_its_interfaces_work(
    hub, shop, token
):
    response = hub.request("GET", CARD)
    assert f"{hub.url}/a2a/CHANNEL/NAME" in card_in(response).description
    assert shop.name not in response.text
    for binding in BINDINGS:
        async with client_of(hub.url, token, binding) as client:
            assert shop.get((await first_task(client, "Anyone")).id).recipient == "any"


def test_an_endpoint_that_the_token_does_not_reach_looks_like_none(hub, shop, token):
    hidden = hub.channel(f"hidden-{shop.name}")
    hidden.join("local")

    def replies(address):
        card = hub.request("GET", f"/a2a/{address}{CARD}", token)
        sent = hub.a2a(token, address, "SendMessage", message=message({"text": "Hi"}))
        tasks = hub.a2a(token, address, "ListTasks")["result"]["tasks"]
        return card.status_code, f"{card.text}{sent['error']}".replace(address, "X"), tasks

    addresses = (f"{hidden.name}/local", f"{hidden.name}/any", "nowhere/local", "all/all")
    others = (f"{shop.name}/{name}" for name in ("nobody", "human", "all", "panepal"))
    assert len({str(replies(address)) for address in (*addresses, *others)}) == 1
    assert replies("nowhere/local")[::2] == (404, [])
    assert shown(shop) == shown(hidden) == []


def test_every_path_needs_a_token_and_says_so_in_a2as_form(hub, shop):
    for path in ("", CARD, "/message:send", "/tasks", "/tasks/x:subscribe", "/other"):
        for method in ("GET", "POST"):
            response = hub.request(method, f"/a2a/{shop.name}/local{path}", "pp_wrong", VERSION)
            assert response.json()["error"]["status"] == "UNAUTHENTICATED"
            assert (response.status_code, response.headers["www-authenticate"][:6]) == (
                401,
                "Bearer",
            )


@pytest.mark.parametrize("binding", BINDINGS)
async def test_no_url_is_called_and_what_the_card_does_not_claim_is_refused(
    hub, shop, token, binding
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/file"
        async with client_of(f"{hub.url}/a2a/{shop.name}/local", token, binding) as client:
            with pytest.raises(errors.ContentTypeNotSupportedError, match="fetches no URL"):
                await first_task(client, "Fetch", types.Part(url=url))
            pushed = asking("Call back")
            pushed.configuration.task_push_notification_config.url = url
            config = types.TaskPushNotificationConfig(task_id="t", url=url)
            for attempt in (
                anext(client.send_message(pushed)),
                client.create_task_push_notification_config(config),
            ):
                with pytest.raises(errors.PushNotificationNotSupportedError):
                    await attempt
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert hub.a2a(token, f"{shop.name}/local", "GetExtendedAgentCard")["error"]["code"] == -32004
    assert shown(shop) == []


def test_bad_input_gets_the_specifications_errors_and_is_not_logged(hub, shop, token):
    address = f"{shop.name}/local"
    for wrong in (
        message(),
        message({}),
        message({"text": " "}),
        message({"text": 5}, parts="confidential"),
        message({"text": "Hi"}, role="ROLE_AGENT"),
        message({"text": "Hi"}, messageId=""),
        message({"text": "Hi"}, contextId="c" * 121),
        message({"raw": "eA==", "filename": "a\nb"}),
    ):
        assert hub.a2a(token, address, "SendMessage", message=wrong)["error"]["code"] == -32602
        rest = hub.post(f"/a2a/{address}/message:send", token, {"message": wrong}, VERSION)
        assert rest.json()["error"]["code"] == rest.status_code == 400
    assert hub.a2a(token, address, "message/send")["error"]["code"] == -32601
    for content, code in ((b"{", -32700), (b"[1]", -32600), (b"\xff", -32700)):
        for path in ("", "/message:send", "/message:stream"):
            sent = hub.request("POST", f"/a2a/{address}{path}", token, VERSION, content=content)
            assert sent.json()["error"]["code"] == (400 if path else code)
    tasks = f"/a2a/{address}/tasks"
    assert "VERSION_NOT_SUPPORTED" in hub.request("GET", tasks, token).text
    assert hub.request("GET", f"{tasks}?A2A-Version=1.0", token).json()["tasks"] == []
    assert hub.request("GET", f"{tasks}?pageSize=x", token, VERSION).status_code == 400
    assert hub.request("PUT", tasks, token, VERSION).status_code == 405
    assert shown(shop) == [] and "confidential" not in hub.log.read_text()


async def test_streams_count_as_waiting_calls_and_end_with_their_token(hub, shop, token):
    address, blocking = f"{shop.name}/local", {"message": message({"text": "Ninth"})}
    async with client_of(f"{hub.url}/a2a/{address}", token) as client, AsyncExitStack() as held:
        streams = [client.send_message(asking(str(number))) for number in range(8)]
        for stream in streams:
            await anext(await held.enter_async_context(aclosing(stream)))
        for method in ("SendMessage", "SendStreamingMessage"):
            assert hub.a2a(token, address, method, **blocking)["error"]["code"] == 429
        assert "Ninth" not in shown(shop)
        Tokens(hub.home).revoke(f"{shop.name}/far")
        for stream in streams:
            assert [event async for event in stream] == []
    await until(lambda: not hub.is_watching(shop.name), "the hub to stop watching")


def test_the_example_in_the_docs_prints_the_answer(hub, shop):
    (code,) = blocks("a2a.md", "python")
    code = code.replace("http://127.0.0.1:8737/a2a/shop/claude", f"{hub.url}/a2a/{shop.name}/local")
    added = hub.command("token", "add", f"callers-{shop.name}/crm", "--allow", shop.name, "--json")
    environment = {"PANEPAL_TOKEN": json.loads(added.stdout)["token"]}
    argv = [sys.executable, "-c", code]
    with subprocess.Popen(argv, env=environment, stdout=subprocess.PIPE, text=True) as caller:
        (request,) = wait_for(lambda: shop.unread("local").messages, "the request")
        shop.send("local", "It is sound", in_reply_to=request.id)
        assert caller.stdout.read() == "It is sound\n"


def test_capabilities_give_the_version_limits_and_protocols(hub):
    found = hub.request("GET", "/capabilities").json()
    assert hub.command("--version").stdout.split() == [found["name"], found["version"]]
    assert found["limits"]["requests_per_second"] == 1000
    assert list(found["protocols"]) == ["mcp", "api", "a2a"]


def test_without_the_extra_the_hub_runs_and_says_how_to_get_it(tmp_path, monkeypatch):
    program = tmp_path / "panepal"
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.modules['a2a'] = None\n"
        "from panepal.cli.main import main\nmain()\n"
    )
    program.chmod(0o700)
    monkeypatch.setattr(server_process, "PANEPAL", program)
    with rig.RunningHub(tmp_path / "hub") as hub:
        token = hub.token("shop/far")
        assert hub.tool(token, "channel_info")["sender"] == "far"
        for path in (CARD, f"/a2a/shop/any{CARD}"):
            refused = hub.request("GET", path, token)
            assert (refused.status_code, "panepal[a2a]" in refused.text) == (501, True)
        assert "a2a" not in hub.request("GET", "/capabilities").json()["protocols"]
        assert hub.log.read_text().count("panepal[a2a]") == 1


def test_a_body_of_another_type_is_refused_and_sends_nothing(hub, shop, token):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}
    params = {"message": message, "configuration": {"returnImmediately": True}}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params})

    def post(path, content, kind):
        headers = {**VERSION, "Content-Type": kind}
        return hub.request("POST", f"/a2a/{shop.name}/local{path}", token, headers, content=content)

    for content in (call, "not JSON"):
        assert post("", content, "text/plain").json()["error"]["code"] == -32005
    rest = post("/message:send", json.dumps(params), "text/plain")
    assert rest.json()["error"]["details"][0]["reason"] == "CONTENT_TYPE_NOT_SUPPORTED"
    assert shown(shop) == []
    assert "result" in post("", call, "Application/A2A+JSON; charset=utf-8").json()
