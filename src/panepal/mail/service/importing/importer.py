"""Finds the files to import, and sends each message once however often it is imported."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

import msgspec

from panepal.errors import BadInput, NotFound
from panepal.mail.model.types import Conflict, SendOptions, Sent
from panepal.mail.service import drafts, sending
from panepal.mail.service.importing import cpmail, notes
from panepal.mail.service.importing.parsed import ImportedMessage, Problem, read_text
from panepal.mail.service.projects import project_channel
from panepal.mail.store import message_file
from panepal.mail.store.channels import Store
from panepal.mail.store.queries import directory, unread_mail
from panepal.names import ALL, ANY, PANEPAL
from panepal.paths import make_private_folder, writing


@dataclass
class Outcome:
    imported: list[tuple[ImportedMessage, str | None]] = field(default_factory=list)
    """Each message with its id, which is None in a dry run."""
    known: int = 0
    problems: list[Problem] = field(default_factory=list)


class _ImportLog:
    """The id of every message imported so far. Unlike a message's key, it outlives `prune`."""

    def __init__(self, home: Path) -> None:
        self._path = home / "imports.v1.jsonl"
        self.ids: dict[str, str | None] = {}
        with writing(self._path):
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        for line in lines:
            # The message of a line that a crash has torn is caught by its key.
            with suppress(ValueError, RecursionError):
                key, id = msgspec.json.decode(line, type=tuple[str, str])
                self.ids[key] = id

    def add(self, key: str, id: str) -> None:
        with writing(self._path):
            make_private_folder(self._path.parent)
            self._path.touch(0o600)
            with self._path.open("a") as file:
                file.write(f"\n{json.dumps([key, id])}")


def post(found: Iterable[ImportedMessage | Problem], home: Path, *, dry_run: bool) -> Outcome:
    outcome = Outcome()
    record = _ImportLog(home)
    messages = []
    for item in found:
        if isinstance(item, Problem):
            outcome.problems.append(item)
        else:
            messages.append(item)
    for imported in sorted(messages, key=lambda each: (each.sent_at, each.parent is not None)):
        key = _key(imported.identity)
        try:
            if key in record.ids:
                outcome.known += 1
                continue
            options = _options(imported, record)
            message_file.encode(drafts.draft(imported.sender.name, imported.body, options, False))
            id = None if dry_run else _send(imported, options, home)
            record.ids[key] = id
        except (BadInput, Conflict) as error:
            outcome.problems.append(Problem(imported.where, str(error)))
            continue
        if id:
            record.add(key, id)
        outcome.imported.append((imported, id))
    return outcome


def _key(identity: str) -> str:
    return f"import-{sha256(identity.encode(errors='replace')).hexdigest()[:32]}"


def _options(imported: ImportedMessage, record: _ImportLog) -> SendOptions:
    channel, name = imported.recipient
    if name == PANEPAL:
        raise BadInput("'panepal' cannot receive mail. Name another recipient.")
    # Read mail to a project does not say who claimed it, so it becomes that project's history.
    addressee = ALL if imported.is_read and name == ANY else name
    return SendOptions(
        to=f"{channel}/{addressee}",
        force=True,
        wake=False,
        key=_key(imported.identity),
        sent_at=imported.sent_at,
        subject=imported.subject,
        labels=imported.labels,
        source=imported.source,
        in_reply_to=imported.parent and record.ids.get(_key(imported.parent)),
        thread=(imported.root and record.ids.get(_key(imported.root))) or imported.thread,
    )


def _send(imported: ImportedMessage, options: SendOptions, home: Path) -> str:
    store = Store(home)
    origin = imported.sender.channel

    def send(options: SendOptions) -> Sent:
        draft = drafts.draft(imported.sender.name, imported.body, options, remote=False)
        return sending.send(store, origin, draft, options)

    try:
        sent = send(options)
    except NotFound:  # Its parent has been pruned, or never passed through this project.
        sent = send(replace(options, in_reply_to=None))
    if not imported.is_read:
        return sent.message.id
    for address in sent.addressees:
        with store.writing(imported.recipient.channel) as ledger:
            name = address.rpartition("/")[2]
            directory.join(ledger, name, {})
            unread_mail.mark_read(ledger, name, [sent.message.id], False, may_claim=True)
    return sent.message.id


_SUFFIXES = (".md", ".markdown")


def find(path: Path, home: Path, *, claim: bool) -> Iterator[ImportedMessage | Problem]:
    """A file; a mailbox, its inbox or one project's part; or a folder with hand-kept files."""
    try:
        if not path.exists():
            raise NotFound(f"There is no file or folder {path}. Check the path.")
        if not path.is_dir():
            yield from _read(path, home, claim)
        elif (path / "inbox").is_dir():
            yield from _mailbox(path / "inbox", home, depth=2)
        elif "inbox" in path.resolve().parts[-2:] or (path / cpmail.READ_FOLDER).is_dir():
            yield from _mailbox(path, home, depth=2)
        else:
            for file in sorted(path.iterdir()):
                if file.suffix.lower() in _SUFFIXES:
                    yield from _read(file, home, claim, only_mail=True)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _mailbox(folder: Path, home: Path, depth: int) -> Iterator[ImportedMessage | Problem]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield Problem(str(folder), f"It cannot be read: {error.strerror}.")
        return
    for path in paths:
        if path.name.startswith(".") and path.name != cpmail.READ_FOLDER:
            continue
        try:
            if path.is_dir() and depth:
                yield from _mailbox(path, home, depth - 1)
            elif path.suffix.lower() in _SUFFIXES:
                yield from cpmail.read(path, read_text(path), home)
            else:
                raise BadInput("It is not a .md file.")
        except BadInput as error:
            yield Problem(str(path), str(error))


def _read(
    path: Path, home: Path, claim: bool, only_mail: bool = False
) -> Iterator[ImportedMessage | Problem]:
    try:
        text = read_text(path)
        if cpmail.is_cpmail(text):
            yield from cpmail.read(path, text, home)
        elif notes.has_sections(text) or not only_mail:
            channel = project_channel(home, path.absolute().parent, claim=claim)
            yield from notes.read(path, text, home, channel)
    except BadInput as error:
        yield Problem(str(path), str(error))
