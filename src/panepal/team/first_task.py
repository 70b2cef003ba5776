"""Gives a starting team its task once, however often the start is tried."""

from collections.abc import Sequence

from panepal.calls.callers import Caller
from panepal.mail.model.addresses import Address
from panepal.mail.model.types import MailFilter, SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.names import ALL

_LOOK_BACK = 20


def give_task(mail: Connection, caller: Caller, task: str, names: Sequence[str]) -> None:
    """An agent that exited at its last start, before it read the task, has it waiting still."""
    here = mail.channel
    sender = mail.acting_as(caller)
    if caller.channel not in (None, here) and isinstance(mail, LocalConnection):
        sender = LocalConnection(mail.store.home, caller.channel or here, caller)
    from_sender = MailFilter(sender=Address(sender.channel, caller.name).seen_from(here))

    def has_it(name: str) -> bool:
        unread = mailbox.unread(mail.acting_as(Caller.named(name)), _LOOK_BACK, True, from_sender)
        return any(message.body == task for message in unread.messages)

    lacking = [name for name in names if not has_it(name)]
    for name in [ALL] if len(lacking) == len(names) else lacking:
        mailbox.send(sender, task, SendOptions(to=Address(here, name).seen_from(sender.channel)))
