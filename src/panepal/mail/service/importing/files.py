"""Finds the files at a path, and gives each to the reader of its format."""

from collections.abc import Iterator
from pathlib import Path

from panepal.errors import BadInput, NotFound
from panepal.mail.service.importing import cpmail, notes
from panepal.mail.service.importing.parsed import ImportedMessage, Problem, read_text
from panepal.mail.service.projects import project_channel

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
