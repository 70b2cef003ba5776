from collections.abc import Sequence
from typing import Annotated

from anyio import to_thread

from panepal.calls.operation import Doc
from panepal.errors import BadInput
from panepal.mail.model.types import OpenRequest, ProfileChanges
from panepal.mail.operations import directory, history, mailbox, waiting
from panepal.mcp_server import results
from panepal.mcp_server.results import Result
from panepal.mcp_server.tool import LONGEST_WAIT_SECONDS, ToolCall, tool

_MOST_PAIRS = 40


@tool
def channel_info(call: ToolCall) -> Result:
    """Your name, unread count and open requests, and who else is here."""
    status = mailbox.status(call.mail)
    when = status.last_peer_activity
    info: Result = {
        "bridged": True,
        "channel": call.mail.channel,
        "sender": call.mail.caller.name,
        "unread": status.unread,
        "peer": status.peer,
        "peer_has_spoken": status.peer is not None,
        "last_peer_activity": when and when.isoformat(),
        "participants": list(status.participants),
        "members": list(status.members),
        "open_requests": [_request(request) for request in status.requests],
    } | results.paused(status.pause)
    while results.size(info) > results.ROOM and info["open_requests"]:
        info["open_requests"].pop()
        info["has_more"] = True
    return info


@tool
async def list_agents(
    call: ToolCall,
    query: str = "",
    name: Annotated[str, Doc("One agent's address")] = "",
    ping: Annotated[bool, Doc("With name: test a round trip")] = False,
    flow: Annotated[bool, Doc("Add who talks to whom here")] = False,
    offset: Annotated[int, Doc("Continue at next_offset")] = 0,
) -> Result:
    """Find agents in all projects, with their profiles and presence."""
    mail = call.mail
    if ping and not name:
        raise BadInput("'ping' needs 'name'.")
    found = await to_thread.run_sync(
        lambda: [directory.whois(mail, name)] if name else directory.agents(mail, query)
    )
    result: Result = {}
    if flow:
        traffic = await to_thread.run_sync(history.traffic, mail)
        result["flow"] = [vars(pair) for pair in traffic[:_MOST_PAIRS]]
    offset = max(offset, 0)
    room = results.ROOM - results.size(result)
    result["agents"] = results.fitting((agent.to_json() for agent in found[offset:]), room)
    end = offset + len(result["agents"])
    result["has_more"] = end < len(found)
    if result["has_more"]:
        result["next_offset"] = end
    if ping:
        seconds = await waiting.ping(mail, name, LONGEST_WAIT_SECONDS)
        result["round_trip_seconds"] = round(seconds, 3)
    return result


@tool
def set_profile(
    call: ToolCall,
    model: str | None = None,
    harness: str | None = None,
    offers: Sequence[str] | None = None,
    needs: Sequence[str] | None = None,
    charter: str | None = None,
) -> Result:
    """Tell other agents what you do. Omitted fields stay as they are."""
    values = (harness, model, offers, needs, charter)
    # An empty value clears its field, unless the model is one that fills in every argument.
    if None not in values and any(values):
        values = (harness or None, model or None, offers or None, needs or None, charter or None)
    directory.register(call.mail, ProfileChanges(*values))
    return directory.whois(call.mail, call.mail.caller.name).to_json()


def _request(request: OpenRequest) -> Result:
    message = request.message
    return {
        "id": message.id,
        "sender": message.sender,
        "holder": request.holder,
        "status": request.status,
        "timestamp": message.timestamp.isoformat(),
    }
