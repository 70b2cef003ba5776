"""Turns one row of a diff into lines of the screen. Paths and code go in only as text."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Generic, Keyword, Name, Number, Operator, String, Token
from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from panepal.git.diffs import DiffLine, FileDiff
from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.text import visible
from panepal.views.comment_lines import number_of
from panepal.window.review.document import Document, Row

Parts = Sequence[tuple[str, str]]
"""Texts, each with the name of a theme's colour."""

COMMENT_BAR = "  ┃ "
_TAB_CELLS = 4
_TINT = 0.14
_STATUSES = {"A": "new", "D": "deleted", "R": "renamed", "T": "type changed"}
_SIGN_COLOURS = {"+": "success", "-": "error", " ": "muted"}
_LONGEST_COLOURED_LINE = 400
_KNOWN_BY_NAME = ("Makefile", "Dockerfile", "CMakeLists.txt", "Gemfile", "Rakefile", "BUILD")
_COLOURS = {
    Token.Comment: "muted",
    Keyword: "accent",
    Operator.Word: "accent",
    Name.Decorator: "accent",
    String: "success",
    Number: "warning",
    Name.Function: "primary",
    Name.Class: "primary",
    Name.Builtin: "primary",
    Name.Tag: "primary",
    Generic.Heading: "primary",
    Generic.Subheading: "primary",
}


def shown_path(path: str) -> str:
    return visible(path.replace("\n", "␊").replace("\t", "␉"))


def file_name(file: FileDiff) -> str:
    return " → ".join(shown_path(one) for one in (file.stat.old_path, file.stat.path) if one)


def file_facts(file: FileDiff) -> Parts:
    stat = file.stat
    words = [_STATUSES.get(stat.status)]
    if stat.added is None or stat.is_only_named:
        words.append("not read" if stat.is_only_named else "binary")
    if file.new_mode:
        words.append(f"mode {file.new_mode}")
    return [
        *((f" {word}", "muted") for word in words if word),
        (f" +{stat.added:,}" if stat.added else "", "success"),
        (f" −{stat.removed:,}" if stat.removed else "", "error"),
    ]


class Pen:
    """Draws in one theme's colours."""

    def __init__(self, colors: Mapping[str, str]) -> None:
        background = Color.parse(colors["background"])
        self.colors = colors
        self._colors = dict(colors) | {
            sign: background.blend(Color.parse(colors[_SIGN_COLOURS[sign]]), _TINT).hex
            for sign in "+-"
        }
        self._colors[" "] = colors["background"]
        self._styles: dict[tuple[str, str], Style] = {}

    def style(self, colour: str, ground: str) -> Style:
        if (key := (colour, ground)) not in self._styles:
            self._styles[key] = Style(color=self._colors[colour], bgcolor=self._colors[ground])
        return self._styles[key]

    def segments(self, parts: Parts, ground: str, width: int | None = None) -> list[Segment]:
        """A strip is slow to make, so a line of code is put together from these."""
        line = [Segment(text, self.style(colour, ground)) for text, colour in parts if text]
        if width is None:
            return line
        return Segment.adjust_line_length(line, max(width, 0), self.style("foreground", ground))

    def strip(self, parts: Parts, ground: str, width: int | None = None) -> Strip:
        return Strip(self.segments(parts, ground, width))

    def wrapped(self, parts: Parts, ground: str, width: int) -> list[Strip]:
        return [self.strip(line, ground, width) for line in _wrap(parts, width)]


def _wrap(parts: Parts, width: int) -> list[Parts]:
    whole = "".join(text for text, _ in parts)
    if cell_len(whole) <= width:
        return [parts]
    lines: list[Parts] = []
    left = list(reversed(parts))
    for piece in chop_cells(whole, max(width, 2)) or [""]:
        line = []
        room = len(piece)
        while room:
            text, colour = left.pop()
            line.append((text[:room], colour))
            if len(text) > room:
                left.append((text[room:], colour))
            room -= min(room, len(text))
        lines.append(line)
    return lines


class RowDrawer:
    def __init__(self, pen: Pen, document: Document, width: int, footer: str) -> None:
        self._pen = pen
        self._document = document
        self._width = width
        self._footer = footer

    def draw(self, row: Row, comments: Iterable[Comment], cursor: bool | None) -> list[Strip]:
        """`cursor` is None on other rows, and else says whether it is on the old side."""
        strips = self._code(row, cursor) if row.line() else self._heading(row, cursor is not None)
        return strips + [line for one in comments for line in self._comment(row, one)]

    def _heading(self, row: Row, has_cursor: bool) -> list[Strip]:
        if row.kind != "file":
            text = (row.new.text if row.new else self._footer).replace("\t", " ")
            ground = "surface" if row.kind == "hunk" else "background"
            return self._marked([(visible(text).strip(), "muted")], ground, has_cursor)
        file = self._document.files[row.file]
        parts = [(file_name(file), "foreground"), (" ", "muted"), *file_facts(file)]
        strips = [
            one.apply_style(Style(bold=True)) for one in self._marked(parts, "panel", has_cursor)
        ]
        if file.is_too_long:
            why = "Too long to show here. Run 'panepal diff' to see it."
            strips += self._marked([(why, "warning")], "background", False)
        if file.stat.is_only_named:
            why = "Over 5 MB, or a repository. You will be asked about it when you merge."
            strips += self._marked([(why, "warning")], "background", False)
        return strips

    def _marked(self, parts: Parts, ground: str, has_cursor: bool) -> list[Strip]:
        pen = self._pen
        return [
            pen.strip([("▶ " if has_cursor and not number else "  ", "primary")], ground) + line
            for number, line in enumerate(pen.wrapped(parts, ground, self._width - 2))
        ]

    def _code(self, row: Row, cursor: bool | None) -> list[Strip]:
        pen = self._pen
        width = self._width
        if row.kind == "line":
            lines = self._side(row, row.old is not None, width, cursor is not None)
            return [Strip(line, width) for line in lines]
        left = (width - 1) // 2
        right = width // 2
        on_old = cursor is not None and (row.new is None or (cursor and row.old is not None))
        sides = [
            self._side(row, True, left, on_old),
            self._side(row, False, right, cursor is not None and not on_old),
        ]
        height = max(map(len, sides))
        for side, line, cells in zip(sides, (row.old, row.new), (left, right), strict=True):
            blank = pen.segments([], line.sign if line else "surface", cells)
            side += [blank] * (height - len(side))
        border = pen.segments([("│", "border")], "background")
        return [Strip([*old, *border, *new], width) for old, new in zip(*sides, strict=True)]

    def _side(self, row: Row, is_old: bool, width: int, has_cursor: bool) -> list[list[Segment]]:
        pen = self._pen
        file = self._document.files[row.file]
        if (line := row.old if is_old else row.new) is None:
            return [pen.segments([], "surface", width)]
        number = f"{line.old if is_old else line.new:>{_digits(file)}}"
        if has_cursor:
            first = pen.segments([(f"▶{number} ", "background")], "primary")
        else:
            first = pen.segments([(f" {number} ", "muted")], line.sign)
        first += pen.segments([(f"{line.sign} ", _SIGN_COLOURS[line.sign])], line.sign)
        later = pen.segments([(f" {'↪':>{len(number)}}   ", "muted")], line.sign)
        room = width - Segment.get_line_length(first)
        return [
            (later if at else first) + pen.segments(part, line.sign, room)
            for at, part in enumerate(_wrap(_code_parts(file, line), room))
        ]

    def _comment(self, row: Row, comment: Comment) -> list[Strip]:
        """Side by side, it is shown under the side that it refers to."""
        pen = self._pen
        text = comment.text
        indent = 0
        width = self._width
        colour = "warning" if comment.by == HUMAN else "foreground"
        if comment.path and not row.line():
            where = "not in view" if comment.by == HUMAN else "as it was"
            text = f"({shown_path(comment.path)}:{comment.line}, {where}) {text}"
        elif row.kind == "pair":
            left = (width - 1) // 2
            indent = 0 if comment.is_on_removed_line else left + 1
            width = left if comment.is_on_removed_line else width - indent
        start = pen.strip([], "background", indent) + pen.strip([(COMMENT_BAR, colour)], "surface")
        room = width - len(COMMENT_BAR)
        return [
            (start + line).adjust_cell_length(self._width, pen.style("muted", "background"))
            for paragraph in visible(text).split("\n")
            for words in textwrap.wrap(paragraph, room, tabsize=_TAB_CELLS) or [""]
            for line in pen.wrapped([(words, colour)], "surface", room)
        ]


def _digits(file: FileDiff) -> int:
    numbers = (max(line.old or 0, number_of(line)) for line in file.lines[-2:])
    return max(len(str(max(numbers))), 3)


def _code_parts(file: FileDiff, line: DiffLine) -> Parts:
    """Tabs and carriage returns are marked, or a change to them could not be seen."""
    parts = []
    column = 0
    code = line.text.removesuffix("\r")
    for text, colour in coloured(visible(code), lexer_of(file.stat.path)):
        for at, piece in enumerate(text.split("\t")):
            if at:
                parts.append(("→".ljust(_TAB_CELLS - column % _TAB_CELLS), "border"))
                column += len(parts[-1][0])
            parts.append((piece, colour))
            column += cell_len(piece)
    return parts if code == line.text else [*parts, ("␍", "muted")]


@lru_cache(maxsize=1024)
def lexer_of(path: str) -> Lexer | None:
    """The first call for a language is slow, and should be made off the event loop."""
    file = PurePosixPath(path)
    return _lexer_named(file.name if file.name in _KNOWN_BY_NAME else f"file{file.suffix}")


@lru_cache(maxsize=1024)
def coloured(text: str, lexer: Lexer | None) -> Sequence[tuple[str, str]]:
    """The line in parts, each with the name of a theme's colour."""
    if lexer is None or len(text) > _LONGEST_COLOURED_LINE:
        return [(text, "foreground")]
    tokens = lexer.get_tokens_unprocessed(f"{text}\n")
    parts = [
        ("".join(part for _, _, part in run).replace("\n", ""), colour)
        for colour, run in groupby(tokens, lambda token: _colour_of(token[1].split()))
    ]
    # Some lexers drop what they do not expect, and the user must see all of the line.
    return parts if "".join(part for part, _ in parts) == text else [(text, "foreground")]


def _colour_of(kinds: Sequence[object]) -> str:
    return next((colour for kind, colour in _COLOURS.items() if kind in kinds), "foreground")


@lru_cache(maxsize=1024)
def _lexer_named(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None
