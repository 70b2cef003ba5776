"""Closes a request that no longer needs an answer."""

import os

from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, SendOptions
from panepal.mail.service import drafts, sending
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, requests
from panepal.names import HUMAN, PANEPAL


def cancel(store: Store, here: str, id: str, by: str) -> tuple[str, ...]:
    """Returns the addressees that had read the request, and so were told."""
    request = store.read(here, lambda ledger: lookup.get(ledger, id, by))
    if not request.is_request:
        raise BadInput(f"The message {request.short_id} is not a request. Give a request's id.")
    if by not in (HUMAN, request.sender):
        raise Conflict(
            f"Only {request.sender} or the person can cancel {request.short_id}. "
            "Answer it, or reply with the status 'blocked'."
        )
    told: list[str] = []
    was_open = False
    # Mail to another project, or to all of them, is answered there.
    for channel in store.channel_names():
        if os.path.exists(store.home / "channels" / channel / f"{request.id}.json"):
            with store.writing(channel) as ledger:
                deliveries = requests.states(ledger, request.id, only_open=True)
                names = _close(ledger, request, deliveries, by) if deliveries else []
            was_open |= bool(deliveries)
            told += [name if channel == here else f"{channel}/{name}" for name in names]
    if not was_open:
        raise Conflict(f"The request {request.short_id} is already closed. Nothing was changed.")
    return tuple(told)


def _close(ledger: Ledger, request: Message, deliveries: dict[str, str], by: str) -> list[str]:
    readers = [name for name, state in deliveries.items() if state in ("taken", "read")]
    told = [name for name in readers if name != by]
    # They are told first, so that a crash leaves the request open and cancelling can be repeated.
    for name in told:
        text = f"The request {request.short_id} was cancelled. Stop work on it, and do not answer."
        options = SendOptions(
            thread=request.id, key=f"cancel-{request.short_id}-{name}", force=True
        )
        notice = drafts.draft(PANEPAL, text, options, remote=False)
        sending.post(ledger, ledger, name, notice, None, options)
    # An older panepal on this home knows no `cancel`, and would still deliver unread copies.
    for_older = [
        {"op": "expire", "name": name, "ids": [request.id], "for_older": True}
        for name in deliveries
        if name not in readers
    ]
    ledger.record({"op": "cancel", "id": request.id}, *for_older, durable=True)
    return told
