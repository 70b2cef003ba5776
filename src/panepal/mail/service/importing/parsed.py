"""What a reader of another tool's files gives: messages, and problems."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from panepal.errors import BadInput
from panepal.mail.model.addresses import Address
from panepal.mail.service.drafts import MAX_SUBJECT
from panepal.mail.service.projects import channel_of_project_named
from panepal.names import check_channel_name
from panepal.text import decode_lines

# Stands in for a sender that has no name. A file never gets to speak as the user.
NAMELESS = "imported"
_MAX_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class ImportedMessage:
    """`identity` is the same each time that the file is read.

    `parent` and `root` are the identities of the message that it answers and of its thread's first.
    """

    where: str
    identity: str
    sender: Address
    recipient: Address
    sent_at: datetime
    subject: str
    body: str
    is_read: bool = False
    source: str | None = None
    labels: tuple[str, ...] = ()
    parent: str | None = None
    root: str | None = None
    thread: str | None = None


@dataclass(frozen=True)
class Problem:
    where: str
    reason: str


def read_text(path: Path) -> str:
    """The text with plain line ends, however an editor saved it."""
    try:
        if not path.is_file():
            raise BadInput("It is not a regular file.")
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput("It is over the limit of 64 MiB. Split it.")
        raw = path.read_bytes()
    except OSError as error:
        raise BadInput(f"It cannot be read: {error.strerror}.") from error
    try:
        text = decode_lines(raw)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"Line {line} is not UTF-8. Save the file as UTF-8.") from error
    if "\0" in text:
        raise BadInput("It is not UTF-8 text. Save the file as UTF-8.")
    return text.removesuffix("\x1a")


def channel_for(home: Path, project: str) -> str:
    """The channel that a project folder of this name has."""
    channel = channel_of_project_named(home, project)
    if not channel:
        raise BadInput(
            f"Cannot name a channel after the project {project[:40]!r}: it has no letter or digit."
        )
    return check_channel_name(channel)


def fitted(subject: str, body: str) -> tuple[str, str]:
    """Cut a subject that is too long, and put the whole of it at the top of the body."""
    if len(subject) <= MAX_SUBJECT:
        return subject, body
    return subject[: MAX_SUBJECT - 1] + "…", f"{subject}\n\n{body}"
