"""`import` and `export`."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from panepal.cli import context
from panepal.cli.mail import options
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput, PanepalError
from panepal.hub.client import memberships
from panepal.mail.model.types import Entry, MailFilter
from panepal.mail.operations import history
from panepal.mail.operations.connection import Connection
from panepal.mail.service.defaults import pane_name
from panepal.mail.service.exporting import FORMATS, export
from panepal.mail.service.importing.importer import find, post
from panepal.mail.service.importing.parsed import ImportedMessage, Problem
from panepal.text import counted, one_line


def configure_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a cpmail mailbox, or a Markdown file"
    )
    parser.add_argument("--dry-run", action="store_true", help="list what would be imported")
    context.add_workspace_option(parser)
    add_json_option(parser)


def run_import(args: argparse.Namespace) -> int:
    if pane_name() and not args.dry_run:
        raise BadInput("An import writes under other agents' names. Run it outside a pane.")
    home = context.home_of(args)
    on_a_hub = {membership.channel for membership in memberships.load(home)}
    found = [
        _unless_on_a_hub(item, on_a_hub)
        for path in args.paths
        for item in find(path, home, claim=not args.dry_run)
    ]
    if not found:
        warn("Found no cpmail message and no entry under a '## Outbound → project' heading.")
    outcome = post(found, home, dry_run=args.dry_run)
    imported = [_summary(imported, id) for imported, id in outcome.imported]
    if args.json:
        problems = [vars(problem) for problem in outcome.problems]
        counts = {"already_imported": outcome.known, "dry_run": args.dry_run}
        print_json({"imported": imported, "problems": problems, **counts})
    else:
        if outcome.imported:
            rows = [_row(imported) for imported, _ in outcome.imported]
            print_table(("DATE", "FROM", "TO", "STATE", "SUBJECT"), rows)
        for problem in outcome.problems:
            warn(f"{problem.where}: {problem.reason}")
        warn(
            f"{'Would import' if args.dry_run else 'Imported'} "
            f"{counted(len(imported), 'message')}; {outcome.known} already imported; "
            f"{counted(len(outcome.problems), 'problem')}."
        )
    return 1 if outcome.problems else 0


def _unless_on_a_hub(
    item: ImportedMessage | Problem, channels: set[str]
) -> ImportedMessage | Problem:
    if isinstance(item, ImportedMessage) and item.recipient.channel in channels:
        return Problem(item.where, f"{item.recipient.channel!r} is on a hub. Import it there.")
    return item


def _summary(imported: ImportedMessage, id: str | None) -> dict[str, object]:
    return {
        "id": id,
        "where": imported.where,
        "sender": "/".join(imported.sender),
        "recipient": "/".join(imported.recipient),
        "timestamp": imported.sent_at.isoformat(),
        "subject": imported.subject,
        "read": imported.is_read,
    }


def _row(imported: ImportedMessage) -> tuple[str, ...]:
    return (
        f"{imported.sent_at:%Y-%m-%d}",
        "/".join(imported.sender),
        "/".join(imported.recipient),
        "read" if imported.is_read else "unread",
        one_line(imported.subject or imported.body, 60),
    )


# Bodies come whole, and each may have 5 MB.
_EXPORT_PAGE = 50
_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html"}


def configure_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="default: from FILE's extension, else md")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")
    options.add_common(parser)
    options.add_filters(parser)


def run_export(args: argparse.Namespace) -> None:
    if args.json and args.format not in (None, "json"):
        raise BadInput(f"--json conflicts with --format {args.format}. Use one of them.")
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
        _save_export(parts, args.output)
    except OSError as error:
        raise PanepalError(
            f"Cannot write {args.output}: {error.strerror}. Choose another file."
        ) from error
    warn(f"Wrote {args.output}.")


def _entries(mail: Connection, only: MailFilter) -> Iterator[Entry]:
    cursor = 0
    while found := history.page(mail, _EXPORT_PAGE, after=cursor, whole=True, only=only):
        yield from found
        cursor = found[-1].seq


def _save_export(parts: Iterable[str], path: Path) -> None:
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
