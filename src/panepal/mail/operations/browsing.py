"""The person's look into mailboxes and at who talks to whom. It marks and joins nothing."""

from datetime import datetime

from panepal.calls.annotations import Count
from panepal.calls.callers import Role
from panepal.mail.model.types import Entry, Traffic
from panepal.mail.operations import history
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.queries import mailboxes

_LAST_SEQ = 2**62


@operation(Role.PERSON)
def mailbox_page(
    mail: LocalConnection,
    name: str,
    folder: mailboxes.Folder,
    limit: Count,
    before: Count | None = None,
) -> list[Entry]:
    """The last messages that an agent has received, or has not read yet, oldest first."""
    asked = (name, folder, before or _LAST_SEQ, limit)
    return history.entries(mail, mail.read(lambda ledger: mailboxes.delivered_to(ledger, *asked)))


@operation(Role.PERSON)
def pair_page(
    mail: LocalConnection,
    sender: str,
    recipient: str,
    since: datetime | None,
    limit: Count,
    before: Count | None = None,
) -> list[Entry]:
    """The last messages from one sender to one recipient, which may be `all`, oldest first."""
    asked = (sender, recipient, since.timestamp() if since else -1e18, before or _LAST_SEQ, limit)
    return history.entries(mail, mail.read(lambda ledger: mailboxes.between(ledger, *asked)))


@operation(Role.PERSON)
def traffic_since(mail: LocalConnection, since: datetime) -> list[Traffic]:
    """How many messages each sender has sent to each recipient since then, most first."""
    return mail.read(lambda ledger: mailboxes.traffic_since(ledger, since.timestamp()))
