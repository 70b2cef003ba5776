"""The public Python API: one name's view of one channel."""

import asyncio
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.waiting import wait_for_unread
from panepal.mail.service import defaults
from panepal.opening import ChannelSelection


def open_channel(
    channel: str | None = None,
    *,
    name: str | None = None,
    home: str | os.PathLike[str] | None = None,
) -> "Mailbox":
    """Join a channel. What is left out has the same default as on the command line."""
    selection = ChannelSelection(defaults.home_or_default(home), channel, name)
    mail = selection.connect(logging.getLogger("panepal").warning)
    mail.catch_up(join=True)
    return Mailbox(mail)


class Mailbox:
    """Made by `open_channel`. It is safe to share between threads, and needs no closing."""

    def __init__(self, mail: Connection) -> None:
        self._mail = mail
        self.channel = mail.channel
        self.name = mail.caller.name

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
        options = SendOptions(
            to=to,
            in_reply_to=in_reply_to,
            reply_to_sender=True,
            request=request,
            subject=subject,
            labels=labels,
            key=key,
            force=force,
        )
        return mailbox.send(self._mail, body, options).message

    def inbox(self) -> list[Message]:
        """Unread mail, oldest first. This marks nothing."""
        return list(mailbox.unread(self._mail).messages)

    def read(self, limit: int | None = None) -> list[Message]:
        """Unread mail, oldest first, which is now marked read."""
        messages = mailbox.take(self._mail, limit).messages
        mailbox.mark_read(self._mail, [message.id for message in messages])
        return list(messages)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until there is unread mail. False if the seconds of `timeout` pass first."""
        # A loop of its own, in a thread of its own, as the caller's thread may be running one.
        loop = asyncio.new_event_loop()
        task = loop.create_task(wait_for_unread(self._mail, timeout))
        try:
            with ThreadPoolExecutor(1) as thread:
                try:
                    return thread.submit(loop.run_until_complete, task).result() is not None
                finally:
                    loop.call_soon_threadsafe(task.cancel)
        finally:
            loop.close()
