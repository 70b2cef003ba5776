"""The official Python client, as a caller would set it up."""

import uuid
from contextlib import asynccontextmanager

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client

from tests.hub.rig import TLS

BINDINGS = ("JSONRPC", "HTTP+JSON")


@asynccontextmanager
async def client_of(url, token, binding="JSONRPC", streaming=True):
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=90, verify=TLS) as http:
        config = ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[binding])
        yield await create_client(url, config)


def asking(*parts, at_once=False, **fields):
    parts = [types.Part(text=part) if isinstance(part, str) else part for part in parts]
    fields = {"message_id": str(uuid.uuid4()), "role": "ROLE_USER", **fields}
    return types.SendMessageRequest(
        message=types.Message(parts=parts, **fields),
        configuration=types.SendMessageConfiguration(return_immediately=at_once),
    )


async def first_task(client, *parts, **fields):
    """Sends, takes the task as it first stands, and hangs up."""
    stream = client.send_message(asking(*parts, at_once=True, **fields))
    try:
        return (await anext(stream)).task
    finally:
        await stream.aclose()


def state(status):
    return types.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()


def gist(event):
    """A streamed event as its kind or state, and its first text."""
    if event.HasField("artifact_update"):
        return "artifact", event.artifact_update.artifact.parts[0].text
    status = (event.task if event.HasField("task") else event.status_update).status
    return state(status), status.message.parts[0].text if status.message.parts else None
