"""Sends letters, each only once however often it is imported."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from panepal.errors import BadInput, NotFound
from panepal.mail import Conflict, LocalChannel, SendOptions, drafts, fileformat
from panepal.mail.importing.letters import Letter, Problem
from panepal.names import ALL, ANY, PANEPAL
from panepal.paths import cannot_write, make_private_folder


@dataclass
class Outcome:
    imported: list[tuple[Letter, str | None]] = field(default_factory=list)  # No id in a dry run.
    known: int = 0
    problems: list[Problem] = field(default_factory=list)


class _Record:
    """The id of every letter imported so far. Unlike a message's key, it outlives `prune`."""

    def __init__(self, home: Path) -> None:
        self._path = home / "imports.v1.jsonl"
        self.ids: dict[str, str | None] = {}
        try:
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        except OSError as error:
            raise cannot_write(self._path, error) from error
        for line in lines:
            # The letter of a line that a crash has torn is caught by its key.
            with suppress(ValueError, TypeError):
                key, id = json.loads(line)
                self.ids[key] = id

    def add(self, key: str, id: str) -> None:
        try:
            make_private_folder(self._path.parent)
            self._path.touch(0o600)
            with self._path.open("a") as file:
                file.write(f"\n{json.dumps([key, id])}")
        except OSError as error:
            raise cannot_write(self._path, error) from error


def post(found: Iterable[Letter | Problem], home: Path, *, dry_run: bool) -> Outcome:
    outcome, record, letters = Outcome(), _Record(home), []
    for item in found:
        if isinstance(item, Problem):
            outcome.problems.append(item)
        else:
            letters.append(item)
    for letter in sorted(letters, key=lambda each: (each.sent_at, each.parent is not None)):
        key = _key(letter.identity)
        try:
            if key in record.ids:
                outcome.known += 1
                continue
            options = _options(letter, record)
            fileformat.encode(drafts.draft(letter.sender.name, letter.body, options, False))
            id = record.ids[key] = None if dry_run else _send(letter, options, home)
        except (BadInput, Conflict) as error:
            outcome.problems.append(Problem(letter.where, str(error)))
            continue
        if id:
            record.add(key, id)
        outcome.imported.append((letter, id))
    return outcome


def _key(identity: str) -> str:
    return f"import-{sha256(identity.encode(errors='replace')).hexdigest()[:32]}"


def _options(letter: Letter, record: _Record) -> SendOptions:
    channel, name = letter.recipient
    if name == PANEPAL:
        raise BadInput("'panepal' reads no mail. Name another agent as the recipient.")
    return {
        # Nobody can be named as having claimed it, so read mail to a project is its history.
        "to": f"{channel}/{ALL if letter.is_read and name == ANY else name}",
        "force": True,
        "wake": False,
        "key": _key(letter.identity),
        "sent_at": letter.sent_at,
        "subject": letter.subject,
        "labels": letter.labels,
        "source": letter.source,
        "in_reply_to": letter.parent and record.ids.get(_key(letter.parent)),
        "thread": (letter.root and record.ids.get(_key(letter.root))) or letter.thread,
    }


def _send(letter: Letter, options: SendOptions, home: Path) -> str:
    origin = LocalChannel(home, letter.sender.channel)
    try:
        sent = origin.send(letter.sender.name, letter.body, **options)
    except NotFound:  # Its parent has been pruned, or never passed through this project.
        options["in_reply_to"] = None
        sent = origin.send(letter.sender.name, letter.body, **options)
    if letter.is_read:
        target = LocalChannel(home, letter.recipient.channel)
        for address in sent.addressees:
            target.mark_read(address.rpartition("/")[2], [sent.message.id])
    return sent.message.id
