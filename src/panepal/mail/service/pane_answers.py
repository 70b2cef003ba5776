"""Posts the answer that an agent gave in its pane to those who are waiting for it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from panepal.errors import NotFound
from panepal.mail.model.addresses import is_address, is_agent, is_person
from panepal.mail.model.message import CONTINUE_LABEL, TASK_LABEL, Message
from panepal.mail.model.types import Conflict, FinishedTurn, SendOptions
from panepal.mail.service import drafts, sending
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import requests
from panepal.names import HUMAN, PANEPAL


def post(store: Store, here: str, name: str, turn: FinishedTurn) -> bool:
    """Returns whether the agent has passed its work on, by itself or through this."""
    is_passed_on, questions = store.read(here, lambda ledger: _look(ledger, name, turn))
    if not turn.answer:
        return is_passed_on
    for question in questions:
        options = SendOptions(in_reply_to=question.id, reply_to_sender=True)
        draft = drafts.draft(name, turn.answer, options, remote=False)
        # A follow-up has come, or the asker has gone. The request then stays open.
        with suppress(Conflict, NotFound):
            sending.send(store, here, replace(draft, from_pane=True), options)
            is_passed_on = True
    return is_passed_on


def _look(ledger: Ledger, name: str, turn: FinishedTurn) -> tuple[bool, list[Message]]:
    since = turn.since.timestamp()
    sent = requests.last_sent(ledger, name, since)
    owed = requests.open_requests(ledger, name)
    read = requests.read_and_unanswered(ledger, name, since)
    # An agent that has the answers to its own questions goes on with what made it ask them.
    if not turn.is_waiting:
        for message in list(read.values()):
            read |= requests.cause_of(ledger, name, message.in_reply_to)
    threads = {message.thread for message in read.values()}
    last_sent = max(sent, default=0)
    # A message from the user since the request may have moved the agent to other work.
    spoken = (seq for seq, one in read.items() if is_person(one.sender) and one.wake)
    users_last = max((seq for seq in spoken if CONTINUE_LABEL not in read[seq].labels), default=0)
    # What the user says to an agent that has a task, by mail or in its pane, is about that task.
    is_users_turn = not turn.is_waiting and bool(users_last or not read)
    if is_users_turn:
        threads |= {request.thread for request in owed.values() if TASK_LABEL in request.labels}
    to_answer = [
        request
        for seq, request in owed.items()
        if seq > last_sent and (request.thread in threads or request.id in turn.reminded_of)
        if not is_agent(request.sender) or (seq > users_last and not turn.was_prompted_again)
    ]
    unanswered = [one for seq, one in sorted(read.items()) if seq > last_sent and one.wake]
    questions = _one_for_each(to_answer, unanswered, turn.play_label)
    is_passed_on = any(_passes_work_on(one, turn, bool(owed)) for one in sent.values())
    return is_passed_on, [one for one in questions if not one.remote and is_address(one.sender)]


def _passes_work_on(sent: Message, turn: FinishedTurn, owes_an_answer: bool) -> bool:
    """A remark to another agent does not settle a failure, or a question for the user."""
    if turn.has_failed:
        return not owes_an_answer and (sent.is_request or sent.in_reply_to is not None)
    return sent.recipient == HUMAN or (sent.wake and not turn.asks_a_question)


def _one_for_each(
    owed: list[Message], others: Collection[Message], play_label: str | None
) -> list[Message]:
    """Each request needs a reply of its own. Of the user's other messages, the last gets one."""
    if steps := [one for one in others if one.sender == PANEPAL and play_label in one.labels]:
        return [*owed, steps[-1]]
    # In a play, the user's task goes to everyone, and the steps say who answers it.
    words = [one for one in others if is_person(one.sender) and (one.recipient or not play_label)]
    if words and not any(request.sender == words[-1].sender for request in owed):
        return [*owed, words[-1]]
    return owed
