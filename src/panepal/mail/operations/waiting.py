"""Waiting on a channel: for mail, and for the answer to a ping."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import TypeVar

from panepal.errors import NotFound
from panepal.mail.model.types import Batch, MailFilter, SendOptions
from panepal.mail.operations import directory, history, mailbox
from panepal.mail.operations.connection import Connection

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
    why = "It is running, so it may be busy." if agent.present else "It is not running. Start it."
    raise NotFound(f"{agent.address} did not answer within {timeout:g} s. {why}")
