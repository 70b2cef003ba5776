"""The mail side of tasks: each task is sent to its agent as a request."""

from collections.abc import Sequence
from dataclasses import replace

from panepal.calls.callers import Role
from panepal.mail.model.message import FOLLOW_UP_KEY, SHORT_ID, TASK_KEY, TASK_LABEL
from panepal.mail.model.types import ALL_MAIL, RequestState, SendOptions, Upload
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import cancelling, drafts, sending
from panepal.mail.store.queries import lookup, requests, reservations, unread_mail
from panepal.names import ANY, PANEPAL


@operation(Role.HOST)
def send_task(
    mail: LocalConnection,
    sender: str,
    to: str,
    text: str,
    task: str,
    key: str | None,
    attachments: Sequence[Upload] = (),
) -> str:
    """Send a request for the user, a lead or panepal, once however often this is called.

    The first one has no `key`, and has the task's id as its short id. Returns its id.
    """
    options = SendOptions(
        to=to, request=True, labels=[TASK_LABEL], attachments=attachments, force=True
    )
    if key:
        options = replace(options, thread=task, key=FOLLOW_UP_KEY + key)
    else:
        options = replace(options, key=TASK_KEY + task)
    if key and (sent := mail.read(lambda one: lookup.with_key(one, sender, options.key or ""))):
        return sent[0].id  # A text that is made from the record may differ after a crash.
    draft = replace(drafts.draft(sender, text, options, remote=False), id="" if key else task)
    return sending.send(mail.store, mail.channel, draft, options).message.id


@operation(Role.HOST)
def request_states(mail: LocalConnection, ids: Sequence[str]) -> dict[str, RequestState]:
    """For requests with one recipient. Those that have been pruned are left out."""
    return mail.read(lambda ledger: requests.request_states(ledger, ids))


@operation(Role.HOST)
def deleted_ids(mail: LocalConnection) -> list[str]:
    """The messages that have been deleted for good."""
    return mail.read(lookup.deleted_ids)


@operation(Role.HOST)
def end_agent(mail: LocalConnection, name: str) -> None:
    """Unlist an agent whose task has ended, refuse mail to it, and close its requests."""
    cancelling.end_agent(mail.store, mail.channel, name)
    drop_notices(mail, name)


@operation(Role.HOST)
def forward_work(mail: LocalConnection, name: str, to: str, task: str) -> None:
    """Give one agent's open requests, unread mail and reservations to the one that takes over.

    The requests of the task itself count as read, since a brief stands in for them.
    """
    with mail.writing() as ledger:
        held = [one for one in requests.held_by(ledger, name) if one.recipient is not None]
        unread = unread_mail.batch(ledger, name, ALL_MAIL, None).messages
        own = [one.id for one in held if (one.thread or "")[SHORT_ID] == task]
        others = [one.id for one in held]
        others += [one.id for one in unread if one.recipient not in (None, ANY)]
        event = {"op": "forward", "name": name, "to": to}
        ledger.record(
            event | {"ids": own, "is_read": True},
            event
            | {"ids": [id for id in dict.fromkeys(others) if id not in own], "is_read": False},
            durable=True,
        )
        reservations.forward(ledger, name, to)


@operation(Role.HOST)
def set_race(mail: LocalConnection, race: str, names: Sequence[str]) -> None:
    """These agents neither get nor find each other's mail. With no names, the race is over."""
    with mail.writing() as ledger:
        if ledger.state.races.get(race, []) != list(names):
            ledger.record({"op": "race", "race": race, "names": list(names)}, durable=True)


@operation(Role.HOST)
def drop_notices(mail: LocalConnection, name: str) -> None:
    """Take panepal's own unread messages out of the mailbox of an agent that has left."""
    with mail.writing() as ledger:
        waiting = unread_mail.batch(ledger, name, ALL_MAIL, None).messages
        if ids := [one.id for one in waiting if one.sender == PANEPAL]:
            unread_mail.mark_read(ledger, name, ids, and_earlier=False, may_claim=False)
