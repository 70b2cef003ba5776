"""Attached files, stored once each under the hash of their content."""

import os
import stat
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.message import Attachment, Message
from panepal.mail.model.types import Upload
from panepal.mail.store.journal import sync_folder
from panepal.mail.store.layout import attachment_path
from panepal.paths import write_private_file

MAX_ATTACHMENTS = 3
MAX_BYTES = 10 * 1024 * 1024
_LONGEST_NAME = 255


def upload_from(path: str | Path, project: Path | None) -> Upload:
    """Read a file to attach. With a project, it must really be inside it, links followed."""
    try:
        real = Path(project or "", Path(path).expanduser()).resolve()
        if project is not None and not real.is_relative_to(project.resolve()):
            raise BadInput(
                f"{path} is outside the project folder {project}. "
                "An agent can attach only files inside it."
            )
        descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise BadInput(f"{path} is not a regular file. Attach a file.")
        with open(descriptor, "rb") as file:
            return Upload(Path(path).name, file.read(MAX_BYTES + 1))
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"Cannot attach {path}: {cause}. Check the path.") from error


def check_count(count: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise BadInput(f"There are {count} attachments. Attach at most {MAX_ATTACHMENTS}.")


def describe(uploads: Sequence[Upload]) -> tuple[Attachment, ...]:
    check_count(len(uploads))
    names = [upload.name for upload in uploads]
    for upload in uploads:
        name = upload.name
        is_plain = name.isprintable() and "/" not in name and name not in ("", ".", "..")
        if not is_plain or len(name) > _LONGEST_NAME:
            raise BadInput(f"{name[:40]!r} cannot name an attachment. Use a plain file name.")
        if names.count(name) > 1:
            raise BadInput(f"Two attachments are called {name!r}. Rename one.")
        if len(upload.content) > MAX_BYTES:
            raise BadInput(f"{name} is over the limit of 10 MiB. Compress it or split it.")
    return tuple(
        Attachment(upload.name, len(upload.content), sha256(upload.content).hexdigest())
        for upload in uploads
    )


def keep(home: Path, described: Sequence[Attachment], uploads: Sequence[Upload]) -> None:
    for attachment, upload in zip(described, uploads, strict=True):
        path = attachment_path(home, attachment.sha256)
        if not path.exists() or path.read_bytes() != upload.content:
            write_private_file(path, upload.content)
            sync_folder(path.parent)


def content(home: Path, message: Message, name: str) -> bytes:
    hashes = {attachment.name: attachment.sha256 for attachment in message.attachments}
    if name not in hashes:
        raise NotFound(f"The message has no attachment {name!r}.{did_you_mean(name, hashes)}")
    try:
        data = attachment_path(home, hashes[name]).read_bytes()
    except OSError as error:
        raise NotFound(f"Cannot read {name!r}: {error.strerror}. Ask for it again.") from error
    if sha256(data).hexdigest() != hashes[name]:
        raise NotFound(f"The stored copy of {name!r} has been changed. Ask for it again.")
    return data
