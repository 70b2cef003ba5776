"""A change line by line, for a person to read. Paths and lines are as they are, and so unsafe."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from panepal.git.changes import DIFF, FileStat, change_between
from panepal.git.command import Git

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
# A generated file can have millions of lines, which nobody reads and all would have to wait for.
MOST_LINES_IN_A_FILE = 20_000
_MOST_LINES = 200_000
_LONGEST_LINE = 20_000


class DiffLine(NamedTuple):
    sign: str
    """`+`, `-`, a blank, `@` for the heading of a hunk, or a backslash for git's remark."""
    old: int | None
    new: int | None
    text: str
    """A line of a CRLF file ends in its carriage return."""


@dataclass(frozen=True)
class FileDiff:
    stat: FileStat
    lines: tuple[DiffLine, ...]
    is_too_long: bool = False
    new_mode: str | None = None
    """Such as `100755`, if the mode has changed."""


@dataclass(frozen=True)
class Diff:
    base: str
    tree: str
    files: tuple[FileDiff, ...]


def diff_between(git: Git, base: str, tree: str) -> Diff:
    stats = change_between(git, base, tree).files
    patch = git.run(*DIFF, "--patch", base, tree)
    sections = iter(f"\n{patch}".split("\ndiff --git ")[1:])
    files, room = [], _MOST_LINES
    for stat in stats:
        # A file that becomes a link is shown as deleted, and then as added.
        parts = [next(sections, "") for _ in range(2 if stat.status == "T" else 1)]
        mode = re.search(r"\nnew mode (\d+)", parts[0].partition("\n@@")[0])
        is_too_long = sum(part.count("\n") for part in parts) > min(MOST_LINES_IN_A_FILE, room)
        lines = () if is_too_long else tuple(line for part in parts for line in _lines(part))
        room -= len(lines)
        files.append(FileDiff(stat, lines, is_too_long, mode[1] if mode else None))
    return Diff(base, tree, tuple(files))


def _lines(section: str) -> Iterator[DiffLine]:
    old = new = -1
    for line in section.split("\n"):
        sign, text = line[:1] or " ", line[1:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE)
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            yield DiffLine("@", None, None, f"@{text}")
        elif old >= 0:
            is_old, is_new = sign in "- ", sign in "+ "
            yield DiffLine(sign, old if is_old else None, new if is_new else None, text)
            old, new = old + is_old, new + is_new
