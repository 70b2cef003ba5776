"""What each tool does. All but the waiting ones run whole in a worker thread."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from anyio import to_thread

from panepal.errors import BadInput, PanepalError
from panepal.mail import (
    MailFilter,
    Message,
    OpenRequest,
    ProfileChanges,
    UnreadFollowUp,
    Upload,
    waiting,
)
from panepal.mail.attachments import check_count, upload_from
from panepal.mail.times import parse_time
from panepal.mcp_server import results
from panepal.mcp_server.caller import Caller
from panepal.mcp_server.results import Result
from panepal.mcp_server.schemas import LONGEST_WAIT_SECONDS

_DEFAULT_LIMIT = 20
_HIGHEST_LIMIT = 100
_MOST_PAIRS = 40


class Refusal(PanepalError):
    """An error that comes with data."""

    def __init__(self, text: str, result: Result) -> None:
        super().__init__(text)
        self.result = {"error": text, **result}


@dataclass(frozen=True)
class Tools:
    """The tools, for one call. `offer` is told the ids of the mail that the result will hold."""

    caller: Caller
    offer: Callable[[Sequence[str]], None]

    def send_message(
        self, body: str, attachments: Sequence[dict[str, str]] = (), **options: Any
    ) -> Result:
        check_count(len(attachments))
        uploads = [self._upload(attachment) for attachment in attachments]
        name, channel = self.caller.name, self.caller.channel
        if not options.get("in_reply_to"):
            options.pop("status", None)  # Some models fill it in where it reports on nothing.
        try:
            return results.sent(channel.send(name, body, attachments=uploads, **options))
        except UnreadFollowUp as refused:
            follow_ups = self._offer_fitting(refused.follow_ups)
            raise Refusal(str(refused), {"messages": follow_ups}) from refused

    def check_messages(
        self,
        limit: int = _DEFAULT_LIMIT,
        since_id: str = "",
        message_id: str = "",
        attachment: str = "",
        offset: int = 0,
        **only: Unpack[MailFilter],
    ) -> Result:
        name, channel = self.caller.name, self.caller.channel
        if message_id:
            return self._one_message(message_id, attachment, offset)
        if attachment or offset:
            raise BadInput("'attachment' and 'offset' need 'message_id'.")
        limit, warning = _clamped(limit)
        if since_id:
            only["not_from"] = name
            found = channel.page(after=since_id, limit=limit + 1, viewer=name, whole=True, **only)
            pause = results.paused(channel.standing(name).pause)
            return results.history(self.caller, found, limit) | pause | warning
        taken = channel.take(name, limit=limit, characters=results.ROOM, **only)
        shown = self._offer_fitting(taken.messages)
        left_out = [message.id for message in taken.messages[len(shown) :]]
        channel.put_back(name, left_out)
        result = {"messages": shown, "has_more": taken.has_more or bool(left_out)}
        return result | results.paused(taken.pause) | warning | (self._left(only) if only else {})

    def check_latest_message(self) -> Result | None:
        batch = self.caller.channel.unread(self.caller.name, limit=1, newest_first=True)
        return results.message(self.caller, batch.messages[0]) if batch.messages else None

    def acknowledge(self, message_id: str) -> Result:
        self.caller.channel.mark_read(self.caller.name, [message_id], and_earlier=True)
        return {"ok": True}

    def channel_info(self) -> Result:
        standing = self.caller.channel.standing(self.caller.name)
        when = standing.last_peer_activity
        info: Result = {
            "bridged": True,
            "channel": self.caller.channel.name,
            "sender": self.caller.name,
            "unread": standing.unread,
            "peer": standing.peer,
            "peer_has_spoken": standing.peer is not None,
            "last_peer_activity": when and when.isoformat(),
            "participants": list(standing.participants),
            "members": list(standing.members),
            "open_requests": [_request(request) for request in standing.requests],
        } | results.paused(standing.pause)
        while results.size(info) > results.ROOM and info["open_requests"]:
            info["open_requests"].pop()
            info["has_more"] = True
        return info

    def list_channels(self) -> list[Result]:
        return [summary.to_json() for summary in self.caller.channel.channels()]

    async def wait_for_message(
        self, timeout: float = LONGEST_WAIT_SECONDS, limit: int = _DEFAULT_LIMIT
    ) -> Result:
        last: Result = {}

        async def attempt() -> Result | None:
            nonlocal last
            last = await to_thread.run_sync(self.check_messages, limit)
            return last if last["messages"] else None

        seconds = max(0, min(timeout, LONGEST_WAIT_SECONDS))
        name, channel = self.caller.name, self.caller.channel
        timed_out = await waiting.wait_until(channel, attempt, seconds, mail_for=name) is None
        if seconds != timeout:
            last["warning"] = f"The timeout was clamped to {seconds} seconds."
        return last | {"timed_out": timed_out}

    def search_messages(
        self, limit: int = _DEFAULT_LIMIT, since: str = "", until: str = "", **only: Any
    ) -> Result:
        limit, warning = _clamped(limit)
        found = self.caller.channel.page(
            limit=limit + 1,
            viewer=self.caller.name,
            whole=True,
            since=parse_time(since) if since else None,
            until=parse_time(until, end_of_day=True) if until else None,
            **only,
        )
        return results.history(self.caller, found[::-1], limit, results.EXCERPT) | warning

    def read_thread(self, thread: str, since_id: str = "", limit: int = _DEFAULT_LIMIT) -> Result:
        limit, warning = _clamped(limit)
        found = self.caller.channel.page(
            after=since_id or 0, limit=limit + 1, viewer=self.caller.name, whole=True, thread=thread
        )
        return results.history(self.caller, found, limit) | warning

    async def list_agents(
        self,
        query: str = "",
        name: str = "",
        ping: bool = False,
        flow: bool = False,
        offset: int = 0,
    ) -> Result:
        channel = self.caller.channel
        if ping and not name:
            raise BadInput("'ping' needs 'name'.")
        found = await to_thread.run_sync(
            lambda: [channel.whois(name)] if name else channel.agents(query)
        )
        result: Result = {}
        if flow:
            traffic = await to_thread.run_sync(channel.traffic)
            result["flow"] = [vars(pair) for pair in traffic[:_MOST_PAIRS]]
        offset, room = max(offset, 0), results.ROOM - results.size(result)
        result["agents"] = results.fitting((agent.to_json() for agent in found[offset:]), room)
        end = offset + len(result["agents"])
        result |= (
            {"has_more": True, "next_offset": end} if end < len(found) else {"has_more": False}
        )
        if ping:
            seconds = await waiting.ping(channel, self.caller.name, name, LONGEST_WAIT_SECONDS)
            result["round_trip_seconds"] = round(seconds, 3)
        return result

    def set_profile(self, **changes: Unpack[ProfileChanges]) -> Result:
        self.caller.channel.join(self.caller.name, **changes)
        return self.caller.channel.whois(self.caller.name).to_json()

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result | list[Result] | None:
        method = partial(getattr(self, tool), **arguments)
        if tool in ("wait_for_message", "list_agents"):
            waited: Awaitable[Result] = method()
            return await waited
        result: Result | list[Result] | None = await to_thread.run_sync(method)
        return result

    def _offer_fitting(self, messages: Sequence[Message]) -> list[Result]:
        shown = results.fitting(results.message(self.caller, each) for each in messages)
        self.offer([each["id"] for each in shown])
        return shown

    def _left(self, only: MailFilter) -> Result:
        """A model may set a filter without meaning to, and must not then think it has no mail."""
        left = self.caller.channel.standing(self.caller.name).unread
        if not left:
            return {}
        return {
            "unread_left": left,
            "notice": f"{left} unread message(s) are left. To get them all, call check_messages "
            f"without {', '.join(only)}.",
        }

    def _one_message(self, id: str, attachment: str, offset: int) -> Result:
        name, channel = self.caller.name, self.caller.channel
        message = channel.get(id, viewer=name)
        if attachment:
            content = channel.attachment(id, attachment, viewer=name)
            return results.attachment(message, attachment, content, offset)
        shown = results.message(self.caller, message, offset)
        self.offer([taken.id for taken in channel.take(name, id=message.id).messages])
        return {"messages": [shown], "has_more": False}

    def _upload(self, given: dict[str, str]) -> Upload:
        if given.keys() - {"name"} == {"path"}:
            if self.caller.project is None:
                raise BadInput("You cannot name a path here. Give {name, text} or {name, base64}.")
            upload = upload_from(given["path"], self.caller.project)
            return Upload(given.get("name", upload.name), upload.content)
        try:
            if given.keys() - {"text"} == {"name"}:
                return Upload(given["name"], given.get("text", "").encode())
            if given.keys() == {"name", "base64"}:
                encoded = "".join(given["base64"].split())
                return Upload(given["name"], base64.b64decode(encoded, validate=True))
        except ValueError as error:
            raise BadInput(f"Cannot decode the attachment {given['name']!r}: {error}.") from error
        raise BadInput("An attachment is {path}, {name, text} or {name, base64}.")


def _clamped(limit: int) -> tuple[int, Result]:
    allowed = max(1, min(limit, _HIGHEST_LIMIT))
    warning = f"The limit must be from 1 to {_HIGHEST_LIMIT}; it was clamped to {allowed}."
    return allowed, {} if allowed == limit else {"warning": warning}


def _request(request: OpenRequest) -> Result:
    message = request.message
    return {
        "id": message.id,
        "sender": message.sender,
        "holder": request.holder,
        "status": request.status,
        "timestamp": message.timestamp.isoformat(),
    }
