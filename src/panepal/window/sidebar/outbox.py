"""The person's side of the mail: what the sidebar does to the store. Each call blocks."""

import hashlib
import os
from collections.abc import Sequence

from panepal.mail import Channel, Message
from panepal.names import HUMAN
from panepal.window.sidebar.composer import split_mentions


class Outbox:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._attempt = os.urandom(8).hex()

    def send(self, draft: str, reply_to: Message | None, seen: Sequence[str]) -> None:
        """If one of several addressees is refused, sending again doubles nothing."""
        addresses, body = split_mentions(draft)
        recipients: Sequence[str | None] = addresses or (None,)
        for to in recipients:
            content = repr((to, body, reply_to and reply_to.id)).encode()
            self._channel.send(
                HUMAN,
                body,
                to=to,
                in_reply_to=reply_to.id if reply_to else None,
                reply_to_sender=reply_to is not None and to is None,
                key=f"{self._attempt}-{hashlib.sha256(content).hexdigest()[:16]}",
            )
        self._attempt = os.urandom(8).hex()
        if seen:
            self._channel.mark_read(HUMAN, seen)
