"""Waiting for the answer to a request, or for the news that none will come."""

import asyncio

from panepal.errors import PanepalError
from panepal.mail.model.events import StreamEvent
from panepal.mail.model.message import Message
from panepal.mail.model.types import Entry, MailFilter
from panepal.mail.operations import events, history, mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.waiting import wait_until

_LONGEST_THREAD = 1000


class NoAnswer(PanepalError):
    """The agent will not answer without the person's help."""


async def wait_for_answer(
    mail: Connection, request: Message, cursor: str, timeout: float | None
) -> Message | None:
    """`cursor` is from before the request was sent. The answer is marked as read."""

    def attempt() -> Message | None:
        nonlocal cursor
        # The events are read first, since a turn's answer is posted before its end is recorded.
        happened: list[StreamEvent] = []
        while (page := events.events(mail, cursor)).events:
            happened = [*happened, *page.events]
            cursor = page.cursor
        thread = history.page(mail, _LONGEST_THREAD, whole=True, only=MailFilter(thread=request.id))
        for reply in (entry.message for entry in thread):
            is_reply = reply.in_reply_to == request.id and reply.sender != request.sender
            if is_reply and reply.answers(request.sender):
                mailbox.mark_read(mail, [reply.id])
                return reply
        for entry in (entry for entry in thread if entry.message.id == request.id):
            _check_still_open(entry, happened)
        return None

    return await wait_until(mail, lambda: asyncio.to_thread(attempt), timeout)


def _check_still_open(request: Entry, happened: list[StreamEvent]) -> None:
    id = request.message.short_id
    stays = "The request stays open"
    if request.request in ("cancelled", "expired"):
        raise NoAnswer(f"The request {id} was {request.request} before it was answered.")
    for event in happened:
        if (name := event.fields.get("name", "")) not in request.states:
            continue
        state = event.fields.get("state") if event.type == "turn_ended" else None
        if state == "failed":
            raise NoAnswer(
                f"{name} has stopped on {event.fields['text']}. {stays}; see 'panepal status'."
            )
        is_set_aside = event.type == "set_aside" and event.fields["id"] == request.message.id
        if is_set_aside or (state == "interrupted" and request.states[name] == "read"):
            raise NoAnswer(f"{name} was interrupted. {stays}; run 'panepal continue {name}'.")
        if event.type in ("agent_exited", "agent_stopped"):
            raise NoAnswer(f"{name} has ended without answering. {stays}; start it again.")
        if event.type == "needs_you" and event.fields.get("id") == request.message.id:
            raise NoAnswer(f"{name} has left the request unanswered. {stays}; look at its pane.")
