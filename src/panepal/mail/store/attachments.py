"""Attached files. Each is stored once, under its hash, until no message refers to it."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

from panepal import locks
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.message import Attachment, Message
from panepal.mail.model.types import Upload
from panepal.mail.store import journal
from panepal.mail.store.journal import sync_folder
from panepal.mail.store.layout import Layout, attachment_path, channel_names
from panepal.mail.store.message_file import read_small_file
from panepal.paths import make_private_folder, write_private_file, writing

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
        is_plain = (
            all(map(_may_be_in_name, name)) and "/" not in name and name not in ("", ".", "..")
        )
        if not is_plain or len(name) > _LONGEST_NAME:
            raise BadInput(f"{name[:40]!r} is not a valid attachment name. Use a plain file name.")
        if names.count(name) > 1:
            raise BadInput(f"Two attachments are called {name!r}. Rename one.")
        if len(upload.content) > MAX_BYTES:
            raise BadInput(f"{name} is over the limit of 10 MiB. Compress it or split it.")
    return tuple(
        Attachment(upload.name, len(upload.content), sha256(upload.content).hexdigest())
        for upload in uploads
    )


def _may_be_in_name(character: str) -> bool:
    """macOS puts a narrow space into a screenshot's name, and Persian and emoji need joiners."""
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in "\u200c\u200d"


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
        raise NotFound(
            f"Cannot read {name!r}: {error.strerror}. Ask the sender to send it again."
        ) from error
    if sha256(data).hexdigest() != hashes[name]:
        raise NotFound(f"The stored copy of {name!r} is damaged. Ask the sender to send it again.")
    return data


# Any such text counts, so that a message that cannot be parsed keeps its attachments too.
_NAMED = re.compile(rb'(?<!\\)"sha256"\s*:\s*"([0-9a-f]{64})"')
_SET_ASIDE = ".unused"
_DRAFT = re.compile(r"\.([0-9a-f]{64})\.\w+\.tmp")


def free_unused(home: Path) -> int:
    """Returns how many bytes were freed. Call this with no lock held."""
    with writing(home / "attachments"):
        return _free(home) if (home / "attachments").is_dir() else 0


def _free(home: Path) -> int:
    folder = home / "attachments"
    unused = {name.removesuffix(_SET_ASIDE) for name in os.listdir(folder)}
    unused = {name for name in unused if len(name) == 64 or _DRAFT.fullmatch(name)}
    seen: set[str] = set()
    is_unsettled = any(folder.glob(f"*{_SET_ASIDE}"))
    # Most files are read before any lock is taken. A message's file never changes.
    if unused:
        unused -= _named_in(_message_files(home, channel_names(home)), seen)
    if not (unused or is_unsettled):
        return 0
    channels = channel_names(home)
    with ExitStack() as held:
        # A sender finds its attachment stored and writes its message under one channel's lock.
        for channel in channels:
            layout = Layout(home, channel)
            make_private_folder(layout.locks)
            held.enter_context(locks.holding(layout.write_lock))
        _put_back(folder)  # An earlier run may have been killed.
        unused -= _named_in(_message_files(home, channels), seen)
        return _remove(home, unused, channels)


def _remove(home: Path, unused: set[str], locked: list[str]) -> int:
    folder = home / "attachments"
    for name in unused:
        with suppress(FileNotFoundError):
            os.rename(folder / name, folder / f"{name}{_SET_ASIDE}")
    # A sender on a channel that is newer than our locks may have seen a file before it was moved.
    if channel_names(home) != locked:
        _put_back(folder)
    freed = 0
    for path in folder.glob(f"*{_SET_ASIDE}"):
        freed += path.stat().st_size
        path.unlink()
    journal.sync_folder(folder)
    return freed


def _put_back(folder: Path) -> None:
    for path in folder.glob(f"*{_SET_ASIDE}"):
        path.rename(path.with_suffix(""))


def _message_files(home: Path, channels: Iterable[str]) -> Iterator[str]:
    for layout in (Layout(home, channel) for channel in channels):
        for folder in (layout.messages, layout.cold):
            with suppress(FileNotFoundError, NotADirectoryError):
                yield from [f"{folder}/{n}" for n in os.listdir(folder) if n.endswith(".json")]


def _named_in(paths: Iterable[str], seen: set[str]) -> set[str]:
    named: set[str] = set()
    for path in paths:
        if path not in seen:
            with suppress(FileNotFoundError, ValueError):
                named.update(each.decode() for each in _NAMED.findall(read_small_file(path)))
                seen.add(path)
    return named
