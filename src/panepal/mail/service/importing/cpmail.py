"""Reads cpmail's files: YAML front matter, then the body."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from panepal.errors import BadInput
from panepal.mail.model.addresses import Address
from panepal.mail.service.importing.parsed import (
    NAMELESS,
    ImportedMessage,
    Problem,
    channel_for,
    fitted,
)
from panepal.names import ANY, RESERVED, slug

READ_FOLDER = ".acked"
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)


class _Loader(yaml.BaseLoader):
    """Every value is text or null: `007` stays an id, and `no` a subject."""


_NULL = "tag:yaml.org,2002:null"
_Loader.add_implicit_resolver(_NULL, re.compile("(?:~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_Loader.add_constructor(_NULL, lambda *_: None)


def is_cpmail(text: str) -> bool:
    match = _FRONT_MATTER.match(text)
    return bool(match and re.search(r"(?i)\b(?:msg[_-]id|sent[_-]at)\b", match[1]))


def read(path: Path, text: str, home: Path) -> Iterator[ImportedMessage | Problem]:
    match = _FRONT_MATTER.match(text)
    if not match:
        raise BadInput("It has no front matter between two '---' lines.")
    fields = _fields(match[1])
    id = _required(fields, "msg_id")
    sender_channel, sender = _party(home, fields, "sender")
    channel, recipient = _party(home, fields, "recipient")
    if not sender or sender in RESERVED or (sender_channel, sender) == (channel, recipient):
        sender = NAMELESS
    parent = _text(fields, "reply_to")
    thread = _text(fields, "thread_id")
    subject, body = fitted(_text(fields, "subject"), match[2].strip("\n").rstrip())
    yield ImportedMessage(
        where=str(path),
        identity=f"cpmail {id}",
        sender=Address(sender_channel, sender),
        recipient=Address(channel, recipient or ANY),
        sent_at=_time(_required(fields, "sent_at")),
        subject=subject,
        body=body,
        is_read=path.parent.name == READ_FOLDER or _text(fields, "ack_state") == "acked",
        source=_text(fields, "source_type") or None,
        labels=_labels(fields.get("labels")),
        parent=f"cpmail {parent}" if parent else None,
        root=f"cpmail {thread}" if thread else None,
        thread=thread if thread and thread != id else None,
    )
    if fields.get("attachments"):
        yield Problem(str(path), "Its attachments were not imported. Send them with --attach.")


def _fields(front_matter: str) -> dict[str, Any]:
    try:
        fields = yaml.load(front_matter, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 2}" if error.problem_mark else ""
        raise BadInput(f"The front matter is not valid YAML{line}: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise BadInput("The front matter is not valid YAML.") from error
    if not isinstance(fields, dict):
        raise BadInput("The front matter has no 'key: value' lines.")
    return _folded(fields)


def _folded(fields: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("-", "_"): value for key, value in fields.items()}


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key) or ""
    if not isinstance(value, str):
        raise BadInput(f"{key!r} must be text. Put it in quotes.")
    return value.strip()


def _required(fields: dict[str, Any], key: str) -> str:
    if not (value := _text(fields, key)):
        raise BadInput(f"The front matter has no {key!r}.")
    return value


def _party(home: Path, fields: dict[str, Any], key: str) -> tuple[str, str]:
    party = _folded(fields[key]) if isinstance(fields.get(key), dict) else {}
    if not _text(party, "project"):
        raise BadInput(f"{key!r} must be given as {{project: NAME, agent: NAME}}.")
    agent = _text(party, "agent")
    return channel_for(home, _text(party, "project")), slug(agent, "")


def _time(text: str) -> datetime:
    try:
        when = datetime.fromisoformat(re.sub(r" ?(?:UTC|z)$", "Z", text))
        if 1970 <= when.year < 9999:
            return when if when.tzinfo else when.replace(tzinfo=UTC)
    except ValueError:
        pass
    raise BadInput(f"'sent_at' is {text[:40]!r}. Write it like 2026-01-31T09:30:00Z.")


def _labels(value: object) -> tuple[str, ...]:
    labels = value.split(",") if isinstance(value, str) else value or []
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise BadInput("'labels' must be a list of strings, such as [a, b].")
    return tuple(labels)
