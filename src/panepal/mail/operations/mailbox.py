"""Sending and answering, and the caller's own unread mail and requests."""

from collections.abc import Sequence
from dataclasses import replace

from panepal.calls.callers import Role
from panepal.calls.operation import Count
from panepal.errors import BadInput
from panepal.mail.model.types import (
    ALL_MAIL,
    Batch,
    FinishedTurn,
    MailboxStatus,
    MailFilter,
    SendOptions,
    Sent,
)
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import cancelling, drafts, sending
from panepal.mail.store.queries import lookup, overview, unread_mail

_READERS = Role.PERSON | Role.AGENT | Role.TOKEN
_PLAIN = SendOptions()


@operation(Role.ANYONE, writes=True)
def send(mail: LocalConnection, body: str, options: SendOptions = _PLAIN) -> Sent:
    """Send a message. When this returns, it is on disk."""
    if mail.is_remote and options.sent_at:
        raise BadInput("The hub sets the time of each message. Leave out 'sent_at'.")
    draft = drafts.draft(mail.caller.name, body, options, mail.is_remote)
    return sending.send(mail.store, mail.channel, draft, options)


@operation(_READERS)
def unread(
    mail: LocalConnection,
    limit: Count | None = None,
    newest_first: bool = False,
    only: MailFilter = ALL_MAIL,
) -> Batch:
    """Look at unread mail. This marks and claims nothing."""
    limit, characters = mail.bounded(limit, None)
    return mail.read(
        lambda ledger: unread_mail.batch(
            ledger, mail.caller.name, only, limit, newest_first=newest_first, characters=characters
        ),
        join=True,
    )


@operation(_READERS)
def take(
    mail: LocalConnection,
    limit: Count | None = None,
    characters: Count | None = None,
    id: str | None = None,
    only: MailFilter = ALL_MAIL,
) -> Batch:
    """Reserve unread mail, claiming any that is for `any`, so that no other reader gets it.

    Call `mark_read` once it has reached its reader, or else `put_back`. With neither, it is unread
    again when this process dies, or after two minutes. Bodies come whole; the batch ends early
    rather than exceed `characters` of JSON with a second message.
    """
    with mail.writing(join=True) as ledger:
        return unread_mail.take(
            ledger, mail.caller.name, only, *mail.bounded(limit, characters), id
        )


@operation(_READERS, writes=True)
def mark_read(mail: LocalConnection, ids: Sequence[str], and_earlier: bool = False) -> None:
    """Mark mail as read.

    Ids that have gone are passed over. Only with `and_earlier` may an id be a short one.
    """
    name = mail.caller.name
    # The user of a joined machine joins the channel by writing, not by reading.
    is_remote_person = name == mail.caller.person
    if not ids or (is_remote_person and name not in mail.read(overview.members)):
        return
    with mail.writing(join=True) as ledger:
        if mail.is_remote and not and_earlier:  # Marking mail that a pause holds would uncover it.
            ids = lookup.visible_ids(ledger, ids, name)
        unread_mail.mark_read(ledger, name, ids, and_earlier, may_claim=not is_remote_person)


@operation(_READERS)
def put_back(mail: LocalConnection, ids: Sequence[str]) -> None:
    """Make mail unread and unclaimed again."""
    if ids:
        with mail.writing(join=True) as ledger:
            unread_mail.put_back(ledger, mail.caller.name, ids)


@operation(_READERS)
def status(mail: LocalConnection) -> MailboxStatus:
    """The caller's unread count and open requests, and who else is here."""
    name = mail.caller.name
    found, asked = mail.read(
        lambda ledger: (overview.mailbox_status(ledger, name), ledger.state.asked), join=True
    )
    more = overview.requests_elsewhere(mail.store, mail.channel, asked, name)
    return replace(found, requests=found.requests + more)


@operation(_READERS, writes=True)
def cancel(mail: LocalConnection, id: str) -> tuple[str, ...]:
    """Close a request, as its sender or the user. Returns those who were told."""
    return cancelling.cancel(mail.store, mail.channel, id, mail.caller.name)


@operation(Role.AGENT | Role.TOKEN)
def note_reminded(mail: LocalConnection, ids: Sequence[str]) -> None:
    """Record that the caller has had its one reminder about these requests."""
    with mail.writing() as ledger:
        whole = [row.id for row in lookup.still_here(ledger, ids)]
        ledger.record({"op": "reminded", "name": mail.caller.name, "ids": whole}, durable=True)


@operation(Role.HOST)
def finish_turn(mail: LocalConnection, name: str, turn: FinishedTurn) -> bool:
    """Post the turn's answer as the agent's reply, if it owes one and has sent no mail.

    Returns whether the agent has passed its work on, in either way.
    """
    from panepal.mail.service import pane_answers  # Only a host needs it.

    return pane_answers.post(mail.store, mail.channel, name, turn)


@operation(Role.HOST)
def fail_request(mail: LocalConnection, id: str, why: str) -> None:
    """Close a request whose recipient has failed, and tell its sender why."""
    cancelling.fail(mail.store, mail.channel, id, why)
