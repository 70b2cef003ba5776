"""The mail side of tasks: each task is sent to its agent as a request."""

from collections.abc import Sequence
from dataclasses import replace

from panepal.calls.callers import Role
from panepal.mail.model.message import TASK_KEY, TASK_LABEL
from panepal.mail.model.types import ALL_MAIL, RequestState, SendOptions, Upload
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import cancelling, drafts, sending
from panepal.mail.store.queries import lookup, requests, unread_mail
from panepal.names import PANEPAL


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
        options = replace(options, thread=task, key=f"follow-up-{key}")
    else:
        options = replace(options, key=TASK_KEY + task)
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
def drop_notices(mail: LocalConnection, name: str) -> None:
    """Take panepal's own unread messages out of the mailbox of an agent that has left."""
    with mail.writing() as ledger:
        waiting = unread_mail.batch(ledger, name, ALL_MAIL, None).messages
        if ids := [one.id for one in waiting if one.sender == PANEPAL]:
            unread_mail.mark_read(ledger, name, ids, and_earlier=False, may_claim=False)
