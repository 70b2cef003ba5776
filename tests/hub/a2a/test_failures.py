"""Tasks whose agent, in a pane of a real host, fails."""

import asyncio
import os
import signal

import pytest
from a2a import types
from a2a.utils import errors

from panepal.hub.tokens import Grant, Tokens
from panepal.mail.service import workspaces
from panepal.mail.store import workspaces as stored
from tests.hub.a2a.caller import asking, client_of, first_task, gist, state
from tests.hub.rig import RunningHub
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent


@pytest.fixture
def ada(home, project):
    agent = HookedAgent(home, "ada")
    panepal("ada", "--detach")
    yield agent
    panepal("stop", check=False)


@pytest.fixture(params=["the same channel", "another channel", "another workspace"])
def connect(request, home, ada):
    place, channel, address = home, "callers", "shop/ada"
    if request.param == "the same channel":
        channel = "shop"
    elif request.param == "another workspace":
        north = workspaces.add(home, "north")
        workspaces.connect(north, workspaces.invite(stored.named(home, "default")))
        Channel(home, "shop").join("ada", public=True)
        place, address = north.home, "default:shop/ada"
    Channel(place, channel).join("crm")
    token = Tokens(place).add(Grant(channel, "crm", None, 1, None))
    with RunningHub(home) as hub:
        yield lambda: client_of(f"{hub.url}/a2a/{address}", token)


async def test_a_task_fails_with_the_reason_and_stays_failed(ada, connect):
    async with connect() as client:
        stream = client.send_message(asking("Review it"))
        task = (await anext(stream)).task
        await asyncio.to_thread(ada.next, "started")
        await asyncio.to_thread(ada.fail, "401 for the account of me@example.com")
        *before, (last, reason) = [gist(event) async for event in stream]
        assert (last, "lapsed login" in reason, "me@" in reason) == ("failed", True, False)
        assert all(text is None for _, text in before)
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=task.id))
        panepal("stop")
        failed = types.ListTasksRequest(status="TASK_STATE_FAILED")
        assert [one.id for one in (await client.list_tasks(failed)).tasks] == [task.id]
    assert Channel(ada.address.home, "shop").overview([]).requests == ()


@pytest.mark.parametrize("connect", ["another channel"], indirect=True)
async def test_a_task_fails_when_its_agents_program_dies(ada, connect):
    async with connect() as client:
        stream = client.send_message(asking("Review it"))
        await anext(stream)
        await asyncio.to_thread(ada.next, "started")
        os.kill(ada.status["pid"], signal.SIGKILL)
        assert [gist(event) async for event in stream][-1][0] == "failed"


@pytest.mark.parametrize("connect", ["another channel"], indirect=True)
async def test_a_task_stays_open_when_its_team_is_stopped(ada, connect):
    async with connect() as client:
        task = await first_task(client, "Review it")
        await asyncio.to_thread(ada.next, "started")
        panepal("stop")
        found = await client.get_task(types.GetTaskRequest(id=task.id))
        assert state(found.status) in ("submitted", "working")
