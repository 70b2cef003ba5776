import argparse
from pathlib import Path

from panepal.cli import context
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput
from panepal.hub.client import memberships
from panepal.mail.service.defaults import pane_name
from panepal.mail.service.importing.files import find
from panepal.mail.service.importing.importer import post
from panepal.mail.service.importing.parsed import ImportedMessage, Problem
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a cpmail mailbox, or a Markdown file"
    )
    parser.add_argument("--dry-run", action="store_true", help="list, and write nothing")
    context.add_workspace_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if pane_name() and not args.dry_run:
        raise BadInput("An import writes under other agents' names. Run it outside the pane.")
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
            f"{'Would import' if args.dry_run else 'Imported'} {len(imported)} message(s); "
            f"{outcome.known} imported before; {len(outcome.problems)} problem(s)."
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
