"""Posts the answer that an agent gave in its pane to those who are waiting for it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from panepal.errors import NotFound
from panepal.mail.model.addresses import is_address, is_person
from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, FinishedTurn, SendOptions
from panepal.mail.service import drafts, sending
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import turn_mail
from panepal.names import PANEPAL


def post(store: Store, here: str, name: str, turn: FinishedTurn) -> bool:
    """Returns whether the agent has sent mail in that turn, by itself or through this."""
    last_sent, questions = store.read(here, lambda ledger: _look(ledger, name, turn))
    has_sent = bool(last_sent)
    for question in questions if turn.answer else ():
        options = SendOptions(in_reply_to=question.id, reply_to_sender=True)
        draft = drafts.draft(name, turn.answer or "", options, remote=False)
        # A follow-up has come, or the asker has gone. The request then stays open.
        with suppress(Conflict, NotFound):
            sending.send(store, here, replace(draft, from_pane=True), options)
            has_sent = True
    return has_sent


def _look(ledger: Ledger, name: str, turn: FinishedTurn) -> tuple[int, list[Message]]:
    since = turn.since.timestamp()
    last_sent = turn_mail.last_sent(ledger, name, since)
    read = turn_mail.read_and_unanswered(ledger, name, since)
    threads = {message.thread for message in read.values()}
    has_its_answers = not turn.is_waiting and any(
        turn_mail.asked_by(ledger, name, message.in_reply_to) for message in read.values()
    )
    requests = [
        request
        for seq, request in turn_mail.open_requests(ledger, name).items()
        if seq > last_sent
        and (request.thread in threads or request.id in turn.reminded_of or has_its_answers)
    ]
    unanswered = [message for seq, message in read.items() if seq > last_sent and message.wake]
    questions = _one_for_each(requests, unanswered, turn.play_label)
    return last_sent, [one for one in questions if not one.remote and is_address(one.sender)]


def _one_for_each(
    requests: list[Message], others: Collection[Message], play_label: str | None
) -> list[Message]:
    """Each request needs a reply of its own. Of the person's other messages, the last gets one."""
    if steps := [one for one in others if one.sender == PANEPAL and play_label in one.labels]:
        return [*requests, steps[-1]]
    # In a play, the person's task goes to everyone, and the steps say who answers it.
    words = [one for one in others if is_person(one.sender) and (one.recipient or not play_label)]
    if words and not any(request.sender == words[-1].sender for request in requests):
        return [*requests, words[-1]]
    return requests
