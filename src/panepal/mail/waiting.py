"""Waiting on a channel: for mail, and for the answer to a ping."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import TypeVar

from panepal.errors import NotFound
from panepal.mail.channel import Channel
from panepal.mail.values import Batch

T = TypeVar("T")


async def wait_until(
    channel: Channel,
    attempt: Callable[[], Awaitable[T | None]],
    timeout: float | None,
    *,
    mail_for: str | None = None,
) -> T | None:
    """Try now and after each change. The time-out never cuts an attempt short.

    Give `mail_for` if the attempt can succeed only while that name has unread mail.
    """
    if (result := await attempt()) is not None or (timeout is not None and timeout <= 0):
        return result
    stop = asyncio.Event()
    timer = None if timeout is None else asyncio.get_running_loop().call_later(timeout, stop.set)
    try:
        async with aclosing(channel.changes(stop, mail_for=mail_for)) as changes:
            async for _ in changes:
                if (result := await attempt()) is not None:
                    return result
    finally:
        if timer:
            timer.cancel()
    return None


async def wait_for_unread(channel: Channel, name: str, timeout: float | None) -> Batch | None:
    """The unread mail, once there is any. This marks nothing."""

    async def unread() -> Batch | None:
        batch = await asyncio.to_thread(channel.unread, name)
        return batch if batch.messages else None

    return await wait_until(channel, unread, timeout, mail_for=name)


async def ping(channel: Channel, sender: str, address: str, timeout: float) -> float:
    """Seconds until the agent itself has answered a request."""
    agent = await asyncio.to_thread(channel.whois, address)
    started = time.monotonic()
    sent = await asyncio.to_thread(
        channel.send,
        sender,
        "Ping. Reply to this message with the word pong, and do nothing else.",
        to=agent.address,
        request=True,
        labels=["ping"],
        ttl=max(timeout, 1),
    )

    def take_answer() -> bool | None:
        thread = channel.page(limit=20, viewer=sender, thread=sent.message.id, sender=agent.address)
        channel.mark_read(sender, [entry.message.id for entry in thread])
        return True if thread else None

    if await wait_until(channel, lambda: asyncio.to_thread(take_answer), timeout):
        return time.monotonic() - started
    why = "It is running, so it may be busy." if agent.present else "It is not running. Start it."
    raise NotFound(f"{agent.address} did not answer within {timeout:g} s. {why}")
