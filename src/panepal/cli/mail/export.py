import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import warn
from panepal.errors import BadInput, PanepalError
from panepal.mail.model.types import Entry, MailFilter
from panepal.mail.operations import history
from panepal.mail.operations.connection import Connection
from panepal.mail.service.exporting import FORMATS, export

# Bodies come whole, and each may have 5 MB.
_PAGE = 50
_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="default: by FILE's ending, else md")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")
    options.add_common(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    if args.json and args.format not in (None, "json"):
        raise BadInput(f"--json and --format {args.format} disagree. Give one of them.")
    suffix = args.output.suffix.lower() if args.output else ""
    format = "json" if args.json else args.format or _BY_SUFFIX.get(suffix, "md")
    options.require_channel(args)
    mail = context.connect(args)
    context.catch_up(mail)
    parts = export(mail.channel, _entries(mail, options.filters(args)), format)
    if args.output in (None, Path("-")):
        sys.stdout.buffer.writelines(part.encode() for part in parts)
        return
    try:
        _save(parts, args.output)
    except OSError as error:
        raise PanepalError(
            f"Cannot write {args.output}: {error.strerror}. Choose another file."
        ) from error
    warn(f"Wrote {args.output}.")


def _entries(mail: Connection, only: MailFilter) -> Iterator[Entry]:
    cursor = 0
    while found := history.page(mail, _PAGE, after=cursor, whole=True, only=only):
        yield from found
        cursor = found[-1].seq


def _save(parts: Iterable[str], path: Path) -> None:
    """An export that fails leaves the earlier file as it was."""
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8") as device:
            device.writelines(parts)
        return
    path = path.resolve()
    draft = path.with_name(f".panepal-{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
