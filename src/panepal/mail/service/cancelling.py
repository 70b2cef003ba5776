"""Closes requests that will get no answer: cancelled, failed, or left by an agent that ended."""

import os
from contextlib import suppress
from dataclasses import replace

from panepal.errors import BadInput
from panepal.mail.model.addresses import is_address, is_agent, is_foreign
from panepal.mail.model.message import A2A_LABEL, TASK_LABEL, Message
from panepal.mail.model.types import Conflict, SendOptions
from panepal.mail.service import drafts, sending
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, requests
from panepal.names import ANY, HUMAN, PANEPAL


def cancel(store: Store, here: str, id: str, by: str) -> tuple[str, ...]:
    """Returns who was notified: the recipients that it reaches, and its sender if waiting."""
    request = store.read(here, lambda ledger: lookup.get(ledger, id, by))
    if not request.is_request:
        raise BadInput(f"Message {request.short_id} is not a request. Use a request's id.")
    if by not in (HUMAN, request.sender):
        who = "the user" if request.sender == HUMAN else f"{request.sender} or the user"
        raise Conflict(
            f"Only {who} can cancel {request.short_id}. "
            "Answer it, or reply with the status 'blocked'."
        )
    _close_other_copy(store, request, "The other workspace has cancelled it")
    told: list[str] = []
    was_open = False
    # Mail to another project, or to all of them, is answered there.
    for channel in store.channel_names():
        if os.path.exists(store.home / "channels" / channel / f"{request.id}.json"):
            with store.writing(channel) as ledger:
                states = requests.states(ledger, request.id, only_open=True)
                names = _close(ledger, request, states, by) if states else []
            was_open |= bool(states)
            told += [name if channel == here else f"{channel}/{name}" for name in names]
    if not was_open:
        raise Conflict(f"Request {request.short_id} is already closed.")
    if by != request.sender and is_agent(request.sender) and is_address(request.sender):
        text = f"The user cancelled your request {request.short_id}. Expect no answer."
        sending.send(store, here, *_notice(request, request.sender, text))
        told.append(request.sender)
    return tuple(told)


def fail(store: Store, here: str, id: str, why: str) -> None:
    """Close a request that its recipient can't answer. An agent that sent it is told why."""
    with store.writing(here) as ledger:
        if not requests.states(ledger, id, only_open=True):
            return
        request = lookup.get(ledger, id)
    _close_other_copy(store, request, why, has_failed=True)
    if is_agent(request.sender) and is_address(request.sender):
        sending.send(store, here, *_no_answer(request, why, has_failed=True))
    with store.writing(here) as ledger:
        if states := requests.states(ledger, id, only_open=True):
            _close(ledger, request, states, PANEPAL)


def close_all_with(store: Store, workspace: str) -> None:
    """Close the requests to and from a disconnected workspace, so that nobody waits on them."""
    for channel in store.channel_names():
        with store.writing(channel) as ledger:
            for request in requests.open_with_workspace(ledger, workspace):
                _close_copy(ledger, request, f"The workspace {workspace!r} is no longer connected")


def _close_other_copy(
    store: Store, request: Message, why: str, *, has_failed: bool = False
) -> None:
    """A request between two workspaces is stored in both. Theirs is closed first."""
    for address in filter(is_foreign, (request.sender, request.recipient or "")):
        workspace, _, channel = address.partition("/")[0].partition(":")
        if (other := sending.connected_store(store, workspace)) and other.has(channel):
            with other.writing(channel) as ledger:
                if lookup.still_here(ledger, [request.id]):
                    theirs = lookup.get(ledger, request.id)
                    _close_copy(ledger, theirs, why, has_failed=has_failed)


def _close_copy(ledger: Ledger, request: Message, why: str, *, has_failed: bool = False) -> None:
    if states := requests.states(ledger, request.id, only_open=True):
        if is_address(request.sender):
            draft, options = _no_answer(request, why, has_failed=has_failed)
            sending.post(ledger, ledger, request.sender, draft, None, options)
        _close(ledger, request, states, PANEPAL)


def _close(ledger: Ledger, request: Message, states: dict[str, str], by: str) -> list[str]:
    readers = [name for name, state in states.items() if state in ("taken", "read")]
    # Without its request or this notice, a follow-up would look like a new order.
    followed_up = requests.followed_up(ledger, request.id)
    told = [name for name in states if name in (*readers, *followed_up) and name not in (by, ANY)]
    told = [name for name in told if not is_foreign(name)]
    # They are told first, so that a crash leaves the request open and cancelling can be repeated.
    for name in told:
        text = f"The request {request.short_id} was cancelled. Stop work on it, and do not answer."
        draft, options = _notice(request, name, text)
        sending.post(ledger, ledger, name, draft, None, options)
    ledger.record({"op": "cancel", "id": request.id}, durable=True)
    return told


def _no_answer(request: Message, why: str, *, has_failed: bool) -> tuple[Message, SendOptions]:
    """An A2A caller sees only replies, and takes one from panepal as its task's failure."""
    text = f"Expect no answer to your request {request.short_id}. {why}."
    draft, options = _notice(request, request.sender, text)
    if has_failed and A2A_LABEL in request.labels:
        return replace(draft, in_reply_to=request.id), replace(options, in_reply_to=request.id)
    return draft, options


def _notice(request: Message, to: str, text: str) -> tuple[Message, SendOptions]:
    key = f"cancel-{request.short_id}-{to}"[: drafts.MAX_KEY]
    options = SendOptions(to=to, thread=request.id, key=key, force=True)
    return drafts.draft(PANEPAL, text, options, remote=False), options


def end_agent(store: Store, here: str, name: str) -> None:
    with store.writing(here) as ledger:
        ledger.record({"op": "leave", "name": name, "ended": True}, durable=True)
        held = requests.open_to(ledger, name)
        asked = requests.open_from(ledger, name)
        other_channels = list(ledger.state.asked)
    for other in filter(store.has, other_channels):
        asked += store.read(other, lambda ledger: requests.open_from(ledger, f"{here}/{name}"))
    # A task closes its own requests.
    for request in held:
        if TASK_LABEL not in request.labels:
            fail(store, here, request.id, f"{name} has ended with its task")
    for request in asked:
        if TASK_LABEL not in request.labels:
            with suppress(Conflict):  # It has been answered meanwhile.
                cancel(store, here, request.id, name)
