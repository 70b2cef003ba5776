"""Detects when agents keep writing to each other without making progress."""

import re
import zlib

from panepal.mail.model.addresses import is_agent, is_person
from panepal.mail.model.message import Message
from panepal.mail.store.index import State

IDLE_LIMIT = 6
_REMEMBERED = 12
_LONGEST_COURTESY = 200
_WORD = re.compile(r"\w+")
_COURTESY = frozenset(
    """a absolutely ack acknowledged again agree agreed all am and any anytime appreciate
    appreciated are as awesome back by bye cheers confirmed cool course day done else excellent for
    glad good goodbye got great happy have hear help here i if indeed is it job kind know let
    likewise ll lot m me much my need nice no noted of ok okay perfect pleasure problem re received
    roger s same so sounds standing sure team thank thanks that the thing anything thx time to too
    understood very welcome well will with work working worries yep yes you your do""".split()  # noqa: SIM905
)


def count(state: State, message: Message) -> None:
    if is_person(message.sender):
        reset(state)
    elif is_agent(message.sender):
        is_short = len(message.body) <= _LONGEST_COURTESY
        gist = " ".join(message.body.lower().split()) if is_short else message.body
        files = [attachment.sha256 for attachment in message.attachments]
        digest = zlib.crc32(f"{message.recipient} {message.subject} {files} {gist}".encode())
        is_bare = is_short and not files and not message.subject
        is_idle = digest in state.recent or (is_bare and _is_courtesy(gist, state))
        state.streak += 1
        state.idle_streak = state.idle_streak + 1 if is_idle else 0
        state.recent = [*state.recent[1 - _REMEMBERED :], digest]


def reset(state: State) -> None:
    state.streak = 0
    state.idle_streak = 0
    state.recent = []


def reason_to_pause(state: State, limit: int) -> str | None:
    if state.streak >= limit:
        return f"The agents have sent {state.streak} messages without you."
    # A round of "done" from a large team is not a loop.
    if state.idle_streak >= max(IDLE_LIMIT, len(state.members) + 1):
        return f"The last {state.idle_streak} messages only repeat or acknowledge each other."
    return None


def _is_courtesy(gist: str, state: State) -> bool:
    return all(word in _COURTESY or word in state.members for word in _WORD.findall(gist))
