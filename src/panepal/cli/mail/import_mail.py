import argparse
import os
from pathlib import Path

from panepal.cli import context
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.errors import BadInput
from panepal.hub.client import memberships
from panepal.mail.importing.finding import find
from panepal.mail.importing.letters import Letter, Problem
from panepal.mail.importing.posting import post
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a cpmail mailbox, or a Markdown file"
    )
    parser.add_argument("--dry-run", action="store_true", help="list, and write nothing")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if os.environ.get("PANEPAL_NAME") and not args.dry_run:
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
    imported = [_summary(letter, id) for letter, id in outcome.imported]
    if args.json:
        problems = [vars(problem) for problem in outcome.problems]
        counts = {"already_imported": outcome.known, "dry_run": args.dry_run}
        print_json({"imported": imported, "problems": problems, **counts})
    else:
        if outcome.imported:
            rows = [_row(letter) for letter, _ in outcome.imported]
            print_table(("DATE", "FROM", "TO", "STATE", "SUBJECT"), rows)
        for problem in outcome.problems:
            warn(f"{problem.where}: {problem.reason}")
        warn(
            f"{'Would import' if args.dry_run else 'Imported'} {len(imported)} message(s); "
            f"{outcome.known} imported before; {len(outcome.problems)} problem(s)."
        )
    return 1 if outcome.problems else 0


def _unless_on_a_hub(item: Letter | Problem, channels: set[str]) -> Letter | Problem:
    if isinstance(item, Letter) and item.recipient.channel in channels:
        return Problem(item.where, f"{item.recipient.channel!r} is on a hub. Import it there.")
    return item


def _summary(letter: Letter, id: str | None) -> dict[str, object]:
    return {
        "id": id,
        "where": letter.where,
        "sender": "/".join(letter.sender),
        "recipient": "/".join(letter.recipient),
        "timestamp": letter.sent_at.isoformat(),
        "subject": letter.subject,
        "read": letter.is_read,
    }


def _row(letter: Letter) -> tuple[str, ...]:
    return (
        f"{letter.sent_at:%Y-%m-%d}",
        "/".join(letter.sender),
        "/".join(letter.recipient),
        "read" if letter.is_read else "unread",
        one_line(letter.subject or letter.body, 60),
    )
