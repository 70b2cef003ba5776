"""A change line by line, for a person to read. Paths and lines are as they are, and so unsafe."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

from panepal.git.changes import DIFF, FileStat, change_between, decrypting, raw_entries
from panepal.git.command import Git
from panepal.git.generated import generated_among

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# A generated file can have millions of lines, which nobody reads and all would have to wait for.
MOST_LINES_IN_A_FILE = 20_000
_MOST_LINES = 200_000
_MOST_CHARACTERS = 20_000_000
_LONGEST_LINE = 20_000
LARGEST_WHOLE_FILE = 500_000
_MOST_BYTES_OF_WHOLE_FILES = 10_000_000


class DiffLine(NamedTuple):
    sign: str
    """`+`, `-`, a blank, `@` for the heading of a hunk, or a backslash for git's remark."""
    old: int | None
    new: int | None
    text: str
    """A line of a CRLF file ends in its carriage return."""


class Hunk(NamedTuple):
    heading: DiffLine
    lines: list[DiffLine]
    old: range
    new: range
    """The numbers of its lines. An empty range lies where they would be."""


@dataclass(frozen=True)
class FileDiff:
    stat: FileStat
    lines: tuple[DiffLine, ...]
    is_too_long: bool = False
    new_mode: str | None = None
    """Such as `100755`, if the mode has changed."""
    mode: str = ""
    """Its mode now, changed or not."""
    old_id: str = ""
    new_id: str = ""
    """The blobs. That of a missing file is all zeros, and a file that is only named has none."""
    is_generated: bool = False
    """Whether it is a lock file, or a tool has written it."""
    new_text: str | None = None
    """All of an edited file, unless that is too large. A new one is all in `lines`."""

    @property
    def version(self) -> str:
        """It differs as soon as the file's part of the change does."""
        return f"{self.old_id}..{self.new_id} {self.mode}"

    def hunks(self) -> list[Hunk]:
        hunks: list[Hunk] = []
        for line in self.lines:
            if line.sign == "@" and (found := _HUNK.match(line.text)):
                hunks.append(Hunk(line, [], _range(*found.group(1, 2)), _range(*found.group(3, 4))))
            else:
                hunks[-1].lines.append(line)
        return hunks

    def new_lines(self) -> list[str]:
        return self.new_text.removesuffix("\n").split("\n") if self.new_text else []

    def whole_lines(self) -> Iterator[DiffLine]:
        """Its lines without the hunks' headings, and all that is known to lie between them."""
        texts = self.new_lines()
        old = 1
        new = 1
        for line in self.lines:
            while texts and (new < (line.new or 0) or old < (line.old or 0)):
                yield DiffLine(" ", old, new, texts[new - 1])
                old += 1
                new += 1
            if line.sign != "@":
                yield line
            old += line.old is not None
            new += line.new is not None
        for offset, text in enumerate(texts[new - 1 :]):
            yield DiffLine(" ", old + offset, new + offset, text)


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
    files = _with_texts(git, _with_ids(git, base, tree, files))
    return Diff(base, tree, (*files, *(FileDiff(stat, ()) for stat in only_named)))


def _with_ids(git: Git, base: str, tree: str, files: Sequence[FileDiff]) -> list[FileDiff]:
    entries = {one.path: one for one in raw_entries(git, "diff-tree", "-r", base, tree)}
    generated = generated_among(git, [file.stat.path for file in files])
    return [
        replace(
            file,
            mode=entries[file.stat.path].new_mode,
            old_id=entries[file.stat.old_path or file.stat.path].old_id,
            new_id=entries[file.stat.path].new_id,
            is_generated=file.stat.path in generated,
        )
        for file in files
    ]


def _with_texts(git: Git, files: list[FileDiff]) -> list[FileDiff]:
    edited = [file.new_id for file in files if file.lines and file.stat.status in "MR"]
    texts = _read_blobs(git, edited) if edited else {}
    return [_with_text(file, texts.get(file.new_id)) for file in files]


def _with_text(file: FileDiff, text: str | None) -> FileDiff:
    """The blob of an encrypted file is not the text that its diff shows."""
    if not (text and file.lines and file.stat.status in "MR"):
        return file
    whole = replace(file, new_text=text)
    texts = whole.new_lines()
    fits = all(texts[line.new - 1 : line.new] == [line.text] for line in file.lines if line.new)
    return whole if fits else file


def _read_blobs(git: Git, ids: Sequence[str]) -> dict[str, str]:
    """Those that are too large are left out, and so is a submodule's commit."""
    sizes = {}
    room = _MOST_BYTES_OF_WHOLE_FILES
    for found in git.lines("cat-file", "--batch-check", input="\n".join(ids)):
        id, kind, *size = found.split()
        if kind == "blob" and int(size[0]) <= min(LARGEST_WHOLE_FILE, room):
            sizes[id] = int(size[0])
            room -= sizes[id]
    texts = {}
    with git.stream("cat-file", "--batch", input="\n".join(sizes)) as blobs:
        for id, length in sizes.items():
            blobs.readline()
            texts[id] = os.fsdecode(blobs.read(length))
            blobs.readline()
    return texts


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
                new = int(hunk[3])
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


def _range(start: str, count: str | None) -> range:
    """git leaves out a count of one, and with a count of zero names the line before."""
    first = int(start) + (count == "0")
    return range(first, first + int(count or 1))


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
