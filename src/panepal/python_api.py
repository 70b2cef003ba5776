"""The public Python API: one name's view of one channel."""

import asyncio
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from panepal.mail import defaults
from panepal.mail.channel import Channel
from panepal.mail.message import Message
from panepal.mail.waiting import wait_for_unread
from panepal.opening import Selection


def open_channel(
    channel: str | None = None,
    *,
    name: str | None = None,
    home: str | os.PathLike[str] | None = None,
) -> "Mailbox":
    """Join a channel. What is left out has the same default as on the command line."""
    selection = Selection(defaults.home_or_default(home), channel, name)
    opened, name = selection.open(logging.getLogger("panepal").warning), selection.caller_name()
    opened.catch_up(member=name)
    return Mailbox(opened, name)


class Mailbox:
    """Made by `open_channel`. It is safe to share between threads, and needs no closing."""

    def __init__(self, channel: Channel, name: str) -> None:
        self._channel = channel
        self.channel = channel.name
        self.name = name

    def send(
        self,
        body: str,
        *,
        to: str | None = None,
        in_reply_to: str | None = None,
        request: bool = False,
        subject: str | None = None,
        labels: Sequence[str] = (),
        key: str | None = None,
        force: bool = False,
    ) -> Message:
        """When this returns, the message is on disk. A reply goes to the sender by default."""
        return self._channel.send(
            self.name,
            body,
            to=to,
            in_reply_to=in_reply_to,
            reply_to_sender=True,
            request=request,
            subject=subject,
            labels=labels,
            key=key,
            force=force,
        ).message

    def inbox(self) -> list[Message]:
        """Unread mail, oldest first. This marks nothing."""
        return list(self._channel.unread(self.name).messages)

    def read(self, limit: int | None = None) -> list[Message]:
        """Unread mail, oldest first, which is now marked read."""
        messages = self._channel.take(self.name, limit=limit).messages
        self._channel.mark_read(self.name, [message.id for message in messages])
        return list(messages)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until there is unread mail. False if the seconds of `timeout` pass first."""
        # A loop of its own, in a thread of its own, as the caller's thread may be running one.
        loop = asyncio.new_event_loop()
        task = loop.create_task(wait_for_unread(self._channel, self.name, timeout))
        try:
            with ThreadPoolExecutor(1) as thread:
                try:
                    return thread.submit(loop.run_until_complete, task).result() is not None
                finally:
                    loop.call_soon_threadsafe(task.cancel)
        finally:
            loop.close()
