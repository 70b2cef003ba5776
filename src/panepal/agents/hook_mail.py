"""Takes mail for a hook, and words it.

A harness gives a hook's output more authority than a tool's result. So a body stands only in a JSON
string beside the `origin` that the store wrote, and text from another machine is never included.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from panepal.agents.turns.steering import MailWanted
from panepal.errors import NotFound
from panepal.mail.model.addresses import is_address
from panepal.mail.model.file_patterns import matches
from panepal.mail.model.message import TASK_LABEL, Message
from panepal.mail.model.types import Overview, Reservation
from panepal.mail.operations import history, mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection
from panepal.names import HUMAN
from panepal.paths import project_root

_MOST_MESSAGES = 20
_MOST_IDS_NAMED = 3
_ROOM_FOR_INSTRUCTIONS = 1400
_SHOWN = (
    *("id", "sender", "recipient", "origin", "subject", "body", "in_reply_to", "is_request"),
    *("status", "labels", "source", "attachments", "note"),
)
_INTERRUPTED = "The user interrupted you on this. Their later messages take priority."
_WORD = re.compile(r"""[^\s"'`;|&<>()=]+""")
_AFTER_LABEL = re.compile(r"(?:\A|File: )(.+)")
_MOST_WORDS = 200


class TakenMail(NamedTuple):
    messages: list[Message]
    by_tool: list[str]
    """The ids of the mail that the agent must fetch itself."""
    has_more: bool = False


def take_mail(mail: Connection, wanted: MailWanted, leave: Collection[str], room: int) -> TakenMail:
    if not isinstance(mail, LocalConnection):
        return TakenMail([], [*wanted.ids, *wanted.by_tool], has_more=wanted.everything)
    room -= _ROOM_FOR_INSTRUCTIONS
    taken = list[Message]()
    has_more = False
    if wanted.everything:
        batch = mailbox.take(mail, _MOST_MESSAGES, 4 * room)
        taken = list(batch.messages)
        has_more = batch.has_more
    for id in wanted.ids[:_MOST_MESSAGES]:
        with suppress(NotFound):  # It has just been withheld or pruned.
            taken += mailbox.take(mail, id=id).messages
    fitting = list[Message]()
    by_tool = list(wanted.by_tool)
    for message in (one for one in taken if one.id not in leave):
        is_local = not (message.remote or message.parse_error) and is_address(message.sender)
        if is_local and (size := len(_as_json(message).encode()) + 1) <= room:
            fitting.append(message)
            room -= size
        else:
            by_tool.append(message.id)
    mailbox.put_back(mail, [one.id for one in taken if one not in fitting])
    return TakenMail(fitting, by_tool, has_more)


def hook_text(
    taken: TakenMail, receipt: str, interrupted: Collection[str], *, in_mid_turn: bool
) -> str:
    lines = []
    if taken.messages:
        when = (
            "Mail has arrived while you work; read it before your next step."
            if in_mid_turn
            else "Your mail."
        )
        lines += [
            f"panepal: {when} You do not need to fetch it. Each line below is one message, "
            "and its `origin` says whose words the `body` is. To answer the user or a request, "
            "end your turn with the answer.",
            *(_as_json(one, one.id in interrupted) for one in taken.messages),
            f"End of the mail ({receipt}).",
        ]
    if taken.has_more or len(taken.by_tool) > _MOST_IDS_NAMED:
        lines.append("panepal: mail is waiting for you. Call the panepal tool check_messages now.")
    elif taken.by_tool:
        lines.append(
            "panepal: mail is waiting for you. Call the panepal tool check_messages now, "
            f"with message_id {' and then '.join(taken.by_tool)}."
        )
    return "\n".join(lines)


def _as_json(message: Message, was_interrupted: bool = True) -> str:
    fields = message.to_short_json() | {"note": was_interrupted and _INTERRUPTED}
    text = json.dumps({key: fields[key] for key in _SHOWN if fields.get(key)}, ensure_ascii=False)
    # Harnesses wrap hook output in tags, which a body must not be able to close.
    return text.translate({ord(sign): f"\\u{ord(sign):04x}" for sign in "<>\u2028\u2029\x85"})


SlashLines = Mapping[str, str | None]
"""By the id of a message from the user, its first line if that starts with a slash."""


def slash_lines(mail: Connection, overview: Overview, known: SlashLines) -> SlashLines:
    """No text from an agent, a token or another machine is ever among them."""
    if not isinstance(mail, LocalConnection):
        return {}
    # Mail to `any` is not urgent. It has no reader yet, so two agents might run its command.
    ids = {
        one.id
        for waiting in overview.to_wake.values()
        for one in waiting
        if one.sender == HUMAN and one.urgent
    }
    return {id: known[id] if id in known else _slash_line(mail, id) for id in ids}


def _slash_line(mail: LocalConnection, id: str) -> str | None:
    try:
        message = history.get(mail, id)
    except NotFound:  # It has just been withheld or deleted.
        return None
    if message.remote or message.parse_error:
        return None
    line = message.body.lstrip().partition("\n")[0].strip()
    return line if line.startswith("/") else None


def new_tasks(mail: Connection, overview: Overview) -> dict[str, str | None]:
    """By the id of a task's first request, its text if that is the user's own.

    A task for `any` is left out: two agents might be woken with it, and only one gets it.
    """
    if not isinstance(mail, LocalConnection):
        return {}
    requests = (one.message for one in overview.requests if one.holder)
    return {
        one.id: _own_text(one)
        for one in requests
        if TASK_LABEL in one.labels and one.thread in (None, one.id)
    }


def _own_text(request: Message) -> str | None:
    """The names of attached files are a part of it, so that its body never passes for all of it."""
    if request.sender != HUMAN or request.remote or request.parse_error:
        return None
    return "\n".join([request.body, *(one.name for one in request.attachments)])


class ReservedFiles:
    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        self._told: set[tuple[Reservation, str]] = set()

    def notice(self, mentioned: str, reservations: Iterable[Reservation]) -> str:
        """It has no words of the holder's, who may be on another machine."""
        now = datetime.now(UTC)
        others = [
            one
            for one in reservations
            if self._name not in (one.holder, *one.rivals) and one.until > now
        ]
        paths = dict.fromkeys(self._paths_in(mentioned)) if others else {}
        new = [
            (one, path)
            for one in others
            for path in paths
            if matches(one.pattern, path) and (one, path) not in self._told
        ][:3]
        self._told.update(new)
        return "\n".join(
            f"panepal: {one.holder} has reserved {json.dumps(path[:100])}. Leave that file to "
            "them, or agree with them before you change it."
            for one, path in new
        )

    def _paths_in(self, text: str) -> Iterator[str]:
        """The text is a path, a shell command or a patch."""
        root = project_root(self._folder).resolve()
        for word in [*_AFTER_LABEL.findall(text), *_WORD.findall(text)][:_MOST_WORDS]:
            path = os.path.join(self._folder, word.strip())
            if os.path.isfile(path) and (real := Path(path).resolve()).is_relative_to(root):
                yield str(real.relative_to(root))
