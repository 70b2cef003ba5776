"""The official A2A clients give jobs to the real Claude Code in a pane."""

import asyncio
import json
import re
import subprocess
from pathlib import Path
from threading import Event

import pytest
from a2a import types
from google.protobuf.json_format import Parse

from tests.hub.a2a.caller import BINDINGS, asking, client_of, gist
from tests.hub.rig import RunningHub
from tests.real_harnesses.install import A2A_CLIENT, why_missing
from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.script import mcp_call
from tests.real_harnesses.team import PATIENCE, Team

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

_JOB = re.compile(r'"id":\W*(msg-[\w-]+).*?Add (\d+) and (\d+)', re.S)


class Adder:
    """A model that fetches a job when it is woken, reports progress, and answers with the sum."""

    def __init__(self):
        self.may_answer = Event()
        self.may_answer.set()

    def __call__(self, request):
        results = None
        for turn in request.turns:
            if turn.role == "user" and "panepal: mail from" in turn.text:
                results = []
            elif turn.role == "result" and results is not None:
                results.append(turn.text)
        if results == []:
            return mcp_call(request, "panepal", "check_messages")
        if not results or len(results) > 2 or not (job := _JOB.search(results[0])):
            return Say("Done.")
        reply = {"in_reply_to": job[1], "body": "Adding", "status": "progress"}
        if len(results) == 2:
            self.may_answer.wait(PATIENCE)
            reply = {"in_reply_to": job[1], "body": str(int(job[2]) + int(job[3]))}
        return mcp_call(request, "panepal", "send_message", **reply)


@pytest.fixture(scope="module")
def adder():
    return Adder()


@pytest.fixture(scope="module")
def team(tmp_path_factory, adder):
    with ModelServer(adder) as model:
        team = Team(tmp_path_factory.mktemp("a2a"), model)
        team.set_up("claude")
        try:
            team.run("claude", "--detach")
            team.wait_status("claude", state="ready")
            yield team
        finally:
            adder.may_answer.set()
            team.close()


@pytest.fixture(scope="module")
def hub(team):
    with RunningHub(team.home / ".panepal") as running:
        yield running


@pytest.fixture(scope="module")
def token(team):
    return json.loads(team.run("token", "add", "callers/crm", "--allow", "project", "--json"))[
        "token"
    ]


def assert_was_streamed(events, answer):
    # A bare `working` for the reading of the request may be overtaken by the first reply.
    assert [one for one in map(gist, events) if one != ("working", None)] == [
        ("submitted", None),
        ("working", "Adding"),
        ("artifact", answer),
        ("completed", None),
    ]


@pytest.mark.parametrize("binding", BINDINGS)
async def test_the_python_client_gets_claude_codes_answer_streamed(hub, token, binding):
    async with client_of(f"{hub.url}/a2a/project/claude", token, binding) as client:
        events = [
            event async for event in client.send_message(asking(f"Add 17 and {len(binding)}"))
        ]
    assert_was_streamed(events, str(17 + len(binding)))


@pytest.mark.parametrize("binding", BINDINGS)
def test_the_javascript_client_gets_claude_codes_answer_streamed(team, hub, token, binding):
    if problem := why_missing(A2A_CLIENT.name):
        pytest.skip(problem)
    url, job = f"{hub.url}/a2a/project/claude", f"Add 400 and {len(binding)}"
    printed = subprocess.check_output(
        ["node", Path(__file__).with_name("a2a_caller.mjs"), A2A_CLIENT.folder, url, binding, job],
        env={"PATH": team.env["PATH"], "PANEPAL_TOKEN": token},
        text=True,
        timeout=PATIENCE,
    )
    events = [Parse(line, types.StreamResponse()) for line in printed.splitlines()]
    assert_was_streamed(events, str(400 + len(binding)))


async def test_claude_codes_answer_outlasts_a_hub_that_is_killed_in_mid_task(
    team, hub, token, adder
):
    adder.may_answer.clear()
    async with client_of(f"{hub.url}/a2a/project/claude", token) as client:
        stream = client.send_message(asking("Add 1000 and 1"))
        task = (await anext(stream)).task
        while gist(await anext(stream)) != ("working", "Adding"):
            pass
        hub.kill()
        await stream.aclose()
        adder.may_answer.set()
        await asyncio.to_thread(team.wait_message, "claude", "1001")
        hub.start()
        done = await client.get_task(types.GetTaskRequest(id=task.id))
    assert done.artifacts[0].parts[0].text == "1001"
    # A caller's words reach the model as a tool's result, never through a hook or a typed notice.
    prompts = (turn for request in team.model.requests for turn in request.turns)
    assert {turn.role for turn in prompts if "Add 1000" in turn.text} == {"result"}
