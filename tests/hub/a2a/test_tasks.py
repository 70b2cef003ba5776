"""A2A's operations through the official client, on both bindings."""

import asyncio
from functools import partial

import pytest
from a2a import types
from a2a.utils import errors
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

from panepal.mail.model.types import Conflict, Upload
from panepal.mail.operations import upkeep
from tests.hub.a2a.caller import BINDINGS, asking, client_of, first_task, gist, state
from tests.hub.rig import RunningHub
from tests.mail.talk import read, shown, unread
from tests.support.waiting import until


@pytest.fixture(params=BINDINGS)
def connect(request, hub, shop, token):
    def connect(name="local", token=token, **options):
        return client_of(f"{hub.url}/a2a/{shop.name}/{name}", token, request.param, **options)

    return connect


async def get(client, task, **fields):
    return await client.get_task(types.GetTaskRequest(id=task.id, **fields))


async def listed(client, **fields):
    return await client.list_tasks(types.ListTasksRequest(**fields))


async def test_a_stream_follows_the_request_from_its_sending_to_its_answer(connect, shop):
    async with connect() as client:
        stream = client.send_message(asking("Review it"))
        task = (await anext(stream)).task
        assert state(task.status) == "submitted"
        (waking,) = shop.overview(["local"]).to_wake["local"]
        assert (waking.id, waking.sender, shop.get(task.id).remote) == (task.id, "far", True)
        assert read(shop, "local") == ["Review it"]
        assert gist(await anext(stream)) == ("working", None)
        reply = partial(shop.send, "local", in_reply_to=task.id)
        reply("Half", status="progress")
        reply("Most", status="progress")
        reply("Fine")
        assert [gist(event) async for event in stream] == [
            ("working", "Half"),
            ("working", "Most"),
            ("artifact", "Fine"),
            ("completed", None),
        ]
        await until(lambda: not unread(shop, "far"), "the replies to count as read")
        texts = [one.parts[0].text for one in (await get(client, task)).history]
        assert texts == ["Review it", "Half", "Most"]
        assert [len((await get(client, task, history_length=n)).history) for n in (0, 1)] == [0, 1]


async def test_a_blocked_task_needs_input_and_a_reply_to_that_input_answers_it(connect, shop):
    async with connect(streaming=False) as client:
        sending = asyncio.ensure_future(anext(client.send_message(asking("Deploy"))))
        (request,) = (await until(lambda: shop.unread("local").messages, "the request"))[:1]
        shop.send("local", "Where?", in_reply_to=request.id, status="blocked")
        blocked = await sending
        assert gist(blocked) == ("input_required", "Where?")
        with pytest.raises(errors.InvalidParamsError, match="contextId"):
            await first_task(client, "Staging", task_id=request.id, context_id="another")
        task = await first_task(client, "Staging", task_id=blocked.task.id)
        assert (task.id, state(task.status)) == (request.id, "working")
        (follow_up,) = shop.take("local").messages
        with pytest.raises(Conflict, match=f"as a reply to {request.short_id}"):
            shop.send("local", "Deployed", to="far")
        shop.send("local", "Deployed", in_reply_to=follow_up.id)
        done = await get(client, task)
        assert (state(done.status), done.artifacts[0].parts[0].text) == ("completed", "Deployed")
        with pytest.raises(errors.UnsupportedOperationError):
            await first_task(client, "More", task_id=task.id)
        again = await first_task(client, "More", context_id=task.context_id)
        assert (again.id != task.id, again.context_id) == (True, task.context_id)


async def test_mail_to_everyone_does_not_spare_the_agent_its_reminder(connect, shop):
    async with connect() as client:
        task = await first_task(client, "Work")
    read(shop, "local")
    shop.send("local", "Done, everyone")
    assert [one.id for one in shop.overview(["local"]).to_remind("local")] == [task.id]


async def test_cancelling_tells_the_agent_ends_every_stream_and_can_be_repeated(connect, shop):
    async with connect() as client:
        task, done = [await first_task(client, text) for text in ("Work", "Quick")]
        read(shop, "local")
        shop.send("local", "Done", in_reply_to=done.id)
        streams = [client.subscribe(types.SubscribeToTaskRequest(id=task.id)) for _ in "ab"]
        assert [gist(await anext(one)) for one in streams] == [("working", None)] * 2
        for _ in "ab":
            cancelled = await client.cancel_task(types.CancelTaskRequest(id=task.id))
            assert state(cancelled.status) == "canceled"
        for stream in streams:
            assert [gist(event) async for event in stream] == [("canceled", None)]
        assert ["was cancelled" in text for text in unread(shop, "local")] == [True]
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(types.CancelTaskRequest(id=done.id))
        with pytest.raises(errors.UnsupportedOperationError):
            await anext(client.subscribe(types.SubscribeToTaskRequest(id=done.id)))


async def test_files_and_data_travel_as_content_within_the_limits(connect, shop):
    picture, data = bytes(range(256)), ParseDict({"order": 42, "rate": 0.5}, Value())
    async with connect() as client:
        file = types.Part(raw=picture, filename="../shots/a.png")
        task = await first_task(client, "Look", types.Part(data=data), file)
        assert read(shop, "local") == ['Look\n\n```json\n{\n  "order": 42,\n  "rate": 0.5\n}\n```']
        assert shop.attachment(task.id, "a.png") == picture
        shop.send("local", "See", in_reply_to=task.id, attachments=[Upload("b.png", picture[::-1])])
        _, part = (await get(client, task)).artifacts[0].parts
        assert (part.filename, part.media_type, part.raw) == ("b.png", "image/png", picture[::-1])
        with pytest.raises(errors.InvalidParamsError, match="at most 3"):
            await first_task(client, *[types.Part(raw=b"x")] * 4)
        with pytest.raises(errors.InvalidParamsError, match="10 MiB"):
            await first_task(client, types.Part(raw=bytes(10 * 2**20 + 1)))
    assert len(shown(shop)) == 2


async def test_a_repeated_message_id_sends_once_also_after_a_deletion(connect, shop):
    async with connect() as client:
        for id in ("m1", "long" * 50):
            first, second = [await first_task(client, id, message_id=id) for _ in "ab"]
            assert first.id == second.id
        assert len(unread(shop, "local")) == 2
        assert (await listed(client)).tasks[1].history[0].message_id == "m1"
        with pytest.raises(errors.InvalidParamsError, match="another message"):
            await first_task(client, "Other", message_id="m1")
        upkeep.delete(shop.mail, first.id)
        with pytest.raises(errors.InvalidParamsError, match="was deleted"):
            await first_task(client, id, message_id=id)
    assert shown(shop, sender="far") == ["m1"]


async def test_a_list_is_newest_change_first_and_is_filtered_and_paged(connect, shop):
    async with connect() as client:
        a, b, c = [await first_task(client, n, context_id=f"talk-{n < 'c'}") for n in "abc"]
        read(shop, "local", limit=2)
        shop.send("local", "Done", in_reply_to=a.id)

        async def ids(**fields):
            return [task.id for task in (await listed(client, **fields)).tasks]

        assert await ids() == [a.id, b.id, c.id]
        assert await ids(context_id="talk-False") == await ids(status="TASK_STATE_SUBMITTED")
        assert await ids(status="TASK_STATE_SUBMITTED") == [c.id]
        first = await listed(client, page_size=2)
        rest = await listed(client, page_size=2, page_token=first.next_page_token)
        assert (first.total_size, [one.id for one in rest.tasks]) == (3, [c.id])
        assert (rest.next_page_token, len(first.tasks[0].artifacts)) == ("", 0)
        assert await ids(status_timestamp_after=first.tasks[1].status.timestamp) == [a.id, b.id]
        assert (await listed(client, include_artifacts=True)).tasks[0].artifacts[0].parts
        for wrong in ({"page_size": 0}, {"page_token": "x"}, {"history_length": -1}):
            with pytest.raises(errors.InvalidParamsError):
                await listed(client, **wrong)


async def test_a_caller_sees_only_its_own_tasks_at_their_own_endpoint(connect, hub, shop):
    private = shop.send("human", "Private", to="local", request=True).message
    async with connect() as own, connect("any") as elsewhere:
        task = await first_task(own, "Mine")
        async with connect(token=hub.token(f"{shop.name}/other")) as other:
            for client, id in ((other, task.id), (elsewhere, task.id), (own, private.id)):
                for attempt in (
                    client.get_task(types.GetTaskRequest(id=id)),
                    client.cancel_task(types.CancelTaskRequest(id=id)),
                    anext(client.subscribe(types.SubscribeToTaskRequest(id=id))),
                    first_task(client, "Follow", task_id=id),
                ):
                    with pytest.raises(errors.TaskNotFoundError):
                        await attempt
            assert [(await listed(one)).total_size for one in (own, other, elsewhere)] == [1, 0, 0]
    assert unread(shop, "local") == ["Private", "Mine"]


async def test_a_caller_on_a_channel_of_its_own_gets_any_agents_answer(connect, hub, shop):
    token = hub.token(f"callers-{shop.name}/crm", reach=(shop.name,))
    async with connect("any", token) as client:
        stream = client.send_message(asking("Whoever"))
        task = (await anext(stream)).task
        assert read(shop, "local") == ["Whoever"]
        assert gist(await anext(stream)) == ("working", None)
        await first_task(client, "And this", task_id=task.id)
        assert read(shop, "local") == ["And this"]
        shop.send("local", "Me", in_reply_to=task.id)
        assert [gist(event) async for event in stream] == [("artifact", "Me"), ("completed", None)]
        cancelled = await first_task(client, "Another")
        stream = client.subscribe(types.SubscribeToTaskRequest(id=cancelled.id))
        await anext(stream)
        shop.cancel(cancelled.id, "human")
        assert [gist(event) async for event in stream] == [("canceled", None)]


async def test_an_answer_that_a_pause_holds_does_not_complete_the_task(connect, shop):
    async with connect() as client:
        task = await first_task(client, "Work")
        read(shop, "local")
        shop.pause("Lunch")
        shop.send("local", "Done", in_reply_to=task.id)
        held = await get(client, task)
        assert (state(held.status), len(held.artifacts), len(held.history)) == ("working", 0, 1)
        assert (await listed(client, status="TASK_STATE_COMPLETED")).total_size == 0
        shop.unpause()
        assert (await get(client, task)).artifacts[0].parts[0].text == "Done"


async def test_killing_the_hub_in_mid_task_loses_nothing(tmp_path):
    with RunningHub(tmp_path / "hub") as hub:
        shop, token = hub.channel("shop"), hub.token("shop/far")
        shop.join("ada")
        async with client_of(f"{hub.url}/a2a/shop/ada", token) as client:
            stream = client.send_message(asking("Work", message_id="m1"))
            task = (await anext(stream)).task
            hub.kill()
            with pytest.raises(errors.A2AError):
                await anext(stream)
            assert read(shop, "ada") == ["Work"]
            shop.send("ada", "Half", in_reply_to=task.id, status="progress")
            hub.start()
            stream = client.send_message(asking("Work", message_id="m1"))
            again = await anext(stream)
            assert (again.task.id, gist(again)) == (task.id, ("working", "Half"))
            hub.kill()
            shop.send("ada", "Done", in_reply_to=task.id)
            hub.start()
            assert (await get(client, task)).artifacts[0].parts[0].text == "Done"
            assert shown(shop) == ["Work", "Half", "Done"]
            stream = client.send_message(asking("Next"))
            await anext(stream)
            hub.process.terminate()
            assert [event async for event in stream] == []
            assert hub.process.wait(60) == 0
