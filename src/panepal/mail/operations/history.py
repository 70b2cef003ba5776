"""The conversation as a whole. None of this marks anything as read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from panepal.calls.callers import Caller, Role
from panepal.calls.operation import Count
from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.model.types import ALL_MAIL, Entry, MailFilter, Overview, Traffic
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import MOST_MESSAGES, operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store import attachments
from panepal.mail.store.queries import lookup, pages
from panepal.mail.store.queries import overview as summaries


@operation(Role.ANYONE)
def get(mail: LocalConnection, id: str) -> Message:
    """One whole message."""
    return mail.read(lambda ledger: lookup.get(ledger, id, mail.viewer))


@operation(Role.ANYONE)
def attachment(mail: LocalConnection, id: str, name: str) -> bytes:
    """The content of a message's attachment."""
    return attachments.content(mail.store.home, get(mail, id), name)


@operation(Role.ANYONE)
def page(
    mail: LocalConnection,
    limit: Count,
    before: Count | None = None,
    after: Count | str | None = None,
    whole: bool = False,
    only: MailFilter = ALL_MAIL,
) -> list[Entry]:
    """Messages with their states, oldest first.

    They are the first after `after` (a seq or an id), else the last before `before`. Long bodies
    are cut unless `whole`.
    """
    most, characters = mail.bounded(limit, None)
    asked = (before, after, most or 0, mail.viewer, whole, characters, only)
    found = mail.read(lambda ledger: pages.page(ledger, *asked))
    return pages.add_states_from_elsewhere(mail.store, mail.channel, found)


@operation(Role.ANYONE)
def entries(mail: LocalConnection, seqs: Sequence[Count]) -> list[Entry]:
    """Messages from an earlier page, with their current states."""
    if mail.is_remote and len(seqs) > MOST_MESSAGES:
        raise BadInput(f"Ask for at most {MOST_MESSAGES} messages at a time.")
    found = mail.read(lambda ledger: pages.entries_at(ledger, seqs, mail.viewer))
    return pages.add_states_from_elsewhere(mail.store, mail.channel, found)


@operation(Role.ANYONE)
def count_after(mail: LocalConnection, seq: Count) -> int:
    """How many messages have come after this one."""
    return mail.read(lambda ledger: pages.count_after(ledger, seq))


@operation(Role.ANYONE)
def traffic(mail: LocalConnection, since: datetime | None = None) -> list[Traffic]:
    """How many messages each sender has sent to each recipient, most first."""
    return mail.read(lambda ledger: pages.traffic(ledger, since))


@operation(Role.PERSON | Role.HOST | Role.TOKEN)
def overview(mail: LocalConnection, names: Sequence[str] = ()) -> Overview:
    """What a host needs to wake these agents and to alert the user.

    A token gets it for its own name and for the user on its machine.
    """
    names = [mail.caller.name] if mail.is_remote else names
    found, asked = mail.read(lambda ledger: (summaries.overview(ledger, names), ledger.state.asked))
    if mail.is_remote:
        requests = mailbox.status(mail).requests
        return replace(found, for_human=_for_remote_person(mail), requests=requests)
    more = summaries.requests_elsewhere(mail.store, mail.channel, asked)
    return replace(found, requests=found.requests + more)


def _for_remote_person(mail: LocalConnection) -> tuple[Message, ...]:
    person = mail.caller.person
    if person is None or person not in mail.read(summaries.members):
        return ()
    as_person = mail.acting_as(Caller(Role.TOKEN, person, person=person))
    return mailbox.unread(as_person, summaries.MOST, only=MailFilter(agent=person)).messages


@operation(Role.PERSON)
def mailbox_page(
    mail: LocalConnection,
    name: str,
    folder: pages.Folder,
    limit: Count,
    before: Count | None = None,
) -> list[Entry]:
    """The last messages that an agent has received, or has not read yet, oldest first."""
    asked = (name, folder, before or pages.LAST_SEQ, limit)
    return entries(mail, mail.read(lambda ledger: pages.delivered_to(ledger, *asked)))


@operation(Role.PERSON)
def pair_page(
    mail: LocalConnection,
    sender: str,
    recipient: str,
    since: datetime | None,
    limit: Count,
    before: Count | None = None,
) -> list[Entry]:
    """The last messages between two names, of which one may be `all`, oldest first."""
    asked = (sender, recipient, since, before or pages.LAST_SEQ, limit)
    return entries(mail, mail.read(lambda ledger: pages.between(ledger, *asked)))
