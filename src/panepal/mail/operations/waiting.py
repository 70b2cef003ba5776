"""Waits for mail, for the answer to a request, or for the answer to a ping."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import TypeVar

from panepal.errors import NotFound, PanepalError
from panepal.mail.model.message import Message
from panepal.mail.model.types import Batch, Entry, MailFilter, SendOptions
from panepal.mail.operations import directory, events, history, mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.store.queries.event_stream import StreamEvent

T = TypeVar("T")


async def wait_until(
    mail: Connection,
    attempt: Callable[[], Awaitable[T | None]],
    timeout: float | None,
    *,
    only_own_mail: bool = False,
) -> T | None:
    """Try now and after each change. The time-out never cuts an attempt short.

    Give `only_own_mail` if the attempt can succeed only while the caller has unread mail.
    """
    if (result := await attempt()) is not None or (timeout is not None and timeout <= 0):
        return result
    stop = asyncio.Event()
    timer = None if timeout is None else asyncio.get_running_loop().call_later(timeout, stop.set)
    try:
        async with aclosing(mail.changes(stop, only_own_mail=only_own_mail)) as changes:
            async for _ in changes:
                if (result := await attempt()) is not None:
                    return result
    finally:
        if timer:
            timer.cancel()
    return None


async def wait_for_unread(mail: Connection, timeout: float | None) -> Batch | None:
    """The unread mail, once there is any. This marks nothing."""

    async def unread() -> Batch | None:
        batch = await asyncio.to_thread(mailbox.unread, mail)
        return batch if batch.messages else None

    return await wait_until(mail, unread, timeout, only_own_mail=True)


async def ping(mail: Connection, address: str, timeout: float) -> float:
    """Seconds until the agent itself has answered a request."""
    agent = await asyncio.to_thread(directory.whois, mail, address)
    started = time.monotonic()
    options = SendOptions(to=agent.address, request=True, labels=["ping"], ttl=max(timeout, 1))
    text = "Ping. Reply to this message with the word pong, and do nothing else."
    sent = await asyncio.to_thread(mailbox.send, mail, text, options)

    def take_answer() -> bool | None:
        answers = MailFilter(thread=sent.message.id, sender=agent.address)
        thread = history.page(mail, 20, only=answers)
        mailbox.mark_read(mail, [entry.message.id for entry in thread])
        return True if thread else None

    if await wait_until(mail, lambda: asyncio.to_thread(take_answer), timeout):
        return time.monotonic() - started
    why = "It is running but may be busy." if agent.present else "It is not running. Start it."
    raise NotFound(f"{agent.address} did not answer within {timeout:g} s. {why}")


_LONGEST_THREAD = 1000


class NoAnswer(PanepalError):
    """The agent will not answer without the user's help."""


async def wait_for_answer(
    mail: Connection, request: Message, cursor: str, timeout: float | None
) -> Message | None:
    """`cursor` is from before the request was sent. The answer is marked as read."""

    def attempt() -> Message | None:
        nonlocal cursor
        # The events are read first, since a turn's answer is posted before its end is recorded.
        happened: list[StreamEvent] = []
        while (page := events.events(mail, cursor)).events:
            happened = [*happened, *page.events]
            cursor = page.cursor
        thread = history.page(mail, _LONGEST_THREAD, whole=True, only=MailFilter(thread=request.id))
        for reply in (entry.message for entry in thread):
            is_reply = reply.in_reply_to == request.id and reply.sender != request.sender
            if is_reply and reply.answers(request.sender):
                mailbox.mark_read(mail, [reply.id])
                return reply
        for entry in (entry for entry in thread if entry.message.id == request.id):
            _check_still_open(entry, happened)
        return None

    return await wait_until(mail, lambda: asyncio.to_thread(attempt), timeout)


def _check_still_open(request: Entry, happened: list[StreamEvent]) -> None:
    id = request.message.short_id
    stays = "The request stays open"
    if request.request in ("cancelled", "expired"):
        raise NoAnswer(f"The request {id} was {request.request} before it was answered.")
    for event in happened:
        if (name := event.fields.get("name", "")) not in request.states:
            continue
        state = event.fields.get("state") if event.type == "turn_ended" else None
        if state == "failed":
            raise NoAnswer(
                f"{name} stopped on {event.fields['text']}. {stays}; see 'panepal status'."
            )
        is_set_aside = event.type == "set_aside" and event.fields["id"] == request.message.id
        if is_set_aside or (state == "interrupted" and request.states[name] == "read"):
            raise NoAnswer(f"{name} was interrupted. {stays}; run 'panepal continue {name}'.")
        if event.type in ("agent_exited", "agent_stopped"):
            raise NoAnswer(f"{name} exited without answering. {stays}; restart the agent.")
        if event.type == "needs_you" and event.fields.get("id") == request.message.id:
            raise NoAnswer(f"{name} did not answer the request. {stays}; check its pane.")
