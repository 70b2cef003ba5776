"""Checks the set-up, and names the fix for each fault."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from panepal.cli.context import channel_of, home_of
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.paths import project_root
from panepal.text import one_line


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    detail: str
    fix: str | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    findings = []
    for finding in _findings(args):
        findings.append(finding)
        if not args.json:
            _show(finding)
    if args.json:
        print_json([asdict(finding) for finding in findings])
    return int(any(finding.level is Level.FAULT for finding in findings))


def _findings(args: argparse.Namespace) -> Iterator[Finding]:
    # Shell completion loads this module too, and should not pay for the checks' imports.
    from panepal.cli.doctor import checks

    home = home_of(args)
    yield from checks.check_harnesses(home, project_root(Path.cwd()))
    yield from checks.check_mail(home, lambda: channel_of(args, claim=False))
    yield from checks.check_teams(home)
    yield from checks.check_terminal(home)


def _show(finding: Finding) -> None:
    print(f"{finding.level:<6} {finding.check:<14} {one_line(finding.detail)}", flush=True)
    if finding.fix:
        print(f"{'':<22}Fix: {one_line(finding.fix)}", flush=True)
