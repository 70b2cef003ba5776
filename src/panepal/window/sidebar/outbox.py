"""The person's side of the mail: what the sidebar does to the store. Each call blocks."""

import hashlib
import os
from collections.abc import Sequence

from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection


class Outbox:
    def __init__(self, mail: Connection) -> None:
        self._mail = mail
        self._attempt = os.urandom(8).hex()

    def send(
        self, addresses: Sequence[str], body: str, reply_to: Message | None, seen: Sequence[str]
    ) -> None:
        """If one of several addressees is refused, sending again doubles nothing."""
        recipients: Sequence[str | None] = addresses or (None,)
        for to in recipients:
            content = repr((to, body, reply_to and reply_to.id)).encode()
            options = SendOptions(
                to=to,
                in_reply_to=reply_to.id if reply_to else None,
                reply_to_sender=reply_to is not None and to is None,
                key=f"{self._attempt}-{hashlib.sha256(content).hexdigest()[:16]}",
            )
            mailbox.send(self._mail, body, options)
        self._attempt = os.urandom(8).hex()
        if seen:
            mailbox.mark_read(self._mail, seen)
