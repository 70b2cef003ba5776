"""A change line by line, for a person to read. Paths and lines are as they are, and so unsafe."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

from panepal.git.changes import DIFF, FileStat, change_between, decrypting
from panepal.git.command import Git

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
# A generated file can have millions of lines, which nobody reads and all would have to wait for.
MOST_LINES_IN_A_FILE = 20_000
_MOST_LINES = 200_000
_MOST_CHARACTERS = 20_000_000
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


def diff_between(git: Git, base: str, tree: str, only_named: Sequence[FileStat] = ()) -> Diff:
    stats = change_between(git, base, tree).files
    files = []
    room = _MOST_LINES
    characters_left = _MOST_CHARACTERS
    git, decrypt = decrypting(git)
    with git.stream(*DIFF, "--patch", *decrypt, base, tree) as patch:
        _next_line(patch)
        for stat in stats:
            # A file that becomes a link is shown as deleted, and then as added.
            sections = 2 if stat.status == "T" else 1
            most_lines = min(MOST_LINES_IN_A_FILE, room)
            files.append(_read_file(patch, stat, sections, most_lines, characters_left))
            room -= len(files[-1].lines)
            characters_left -= sum(len(line.text) for line in files[-1].lines)
    return Diff(base, tree, (*files, *(FileDiff(stat, ()) for stat in only_named)))


def _read_file(
    patch: IO[bytes], stat: FileStat, sections: int, most_lines: int, most_characters: int
) -> FileDiff:
    lines: list[DiffLine] = []
    new_mode = None
    is_too_long = False
    for _ in range(sections):
        old = new = -1
        while (line := _next_line(patch)) is not None and not line.startswith("diff --git "):
            if is_too_long:
                continue
            sign = line[:1] or " "
            if hunk := _HUNK.match(line):
                old = int(hunk[1])
                new = int(hunk[2])
                lines.append(DiffLine("@", None, None, line))
            elif old >= 0:
                is_old = sign in "- "
                is_new = sign in "+ "
                numbers = old if is_old else None, new if is_new else None
                lines.append(DiffLine(sign, *numbers, line[1:]))
                old += is_old
                new += is_new
            elif line.startswith("new mode "):
                new_mode = line.removeprefix("new mode ")
            most_characters -= len(line)
            is_too_long = len(lines) > most_lines or most_characters < 0
    if stat.added is None and lines:  # git counts no lines in a file that it has decrypted.
        signs = [line.sign for line in lines]
        stat = replace(stat, added=signs.count("+"), removed=signs.count("-"))
    return FileDiff(stat, () if is_too_long else tuple(lines), is_too_long, new_mode)


def _next_line(patch: IO[bytes]) -> str | None:
    """Only the start of a very long line is kept."""
    start = patch.readline(_LONGEST_LINE)
    if not start:
        return None
    if start.endswith(b"\n"):
        return os.fsdecode(start[:-1])
    while (rest := patch.readline(_LONGEST_LINE)) and not rest.endswith(b"\n"):
        pass
    return os.fsdecode(start) + "…"
