"""Turns one row of a diff into lines of the screen. Paths and code go in only as text."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from panepal.git.diffs import DiffLine, FileDiff
from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.text import counted, visible
from panepal.views.comment_lines import number_of
from panepal.views.syntax import PLAIN, Part, Span, cut_at
from panepal.window.review.document import Document
from panepal.window.review.notes import Note
from panepal.window.review.sections import Row

Parts = Sequence[tuple[str, str]]
"""Texts, each with the name of a theme's colour, or of a highlight."""

COMMENT_BAR = "  ┃ "
SEEN_BOXES = {True: " [✓] seen ", False: " [ ] seen "}
_TAB_CELLS = 4
_TINT = 0.14
_TINT_OF_WORDS = 0.36
_STATUSES = {"A": "new", "D": "deleted", "R": "renamed", "T": "type changed"}
_SIGN_COLOURS = {"+": "success", "-": "error", " ": "muted"}
_HIGHLIGHTS = {
    "+": ("foreground", "++"),
    "-": ("foreground", "--"),
    "match": ("background", "warning"),
}


class Marks(NamedTuple):
    cursor: bool | None = None
    """None on other rows, and else whether the cursor is on the old side."""
    is_selected: bool = False
    is_in_comment: bool = False
    """Whether a comment on a range is about it."""


def shown_path(path: str) -> str:
    return visible(path.replace("\n", "␊").replace("\t", "␉"))


def file_name(file: FileDiff) -> str:
    return " → ".join(shown_path(one) for one in (file.stat.old_path, file.stat.path) if one)


def end_of(text: str, width: int) -> str:
    """As much of its end as fits, since that tells paths apart."""
    if cell_len(text) <= width:
        return text
    text = text[-max(width, 1) :]
    while text and cell_len(text) >= width:
        text = text[1:]
    return f"…{text}"


def file_facts(file: FileDiff) -> Parts:
    stat = file.stat
    words = [_STATUSES.get(stat.status)]
    if stat.added is None or stat.is_only_named:
        words.append("not read" if stat.is_only_named else "binary")
    if file.is_generated:
        words.append("generated")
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
            name: background.blend(Color.parse(colors[_SIGN_COLOURS[sign]]), tint).hex
            for sign in "+-"
            for name, tint in ((sign, _TINT), (sign * 2, _TINT_OF_WORDS))
        }
        self._colors[" "] = colors["background"]
        self._styles: dict[tuple[str, str], Style] = {}

    def style(self, colour: str, ground: str) -> Style:
        if (key := (colour, ground)) not in self._styles:
            colour, ground = _HIGHLIGHTS.get(colour, key)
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
    def __init__(
        self, pen: Pen, document: Document, width: int, footer: str, searched: str = ""
    ) -> None:
        self._pen = pen
        self._document = document
        self._width = width
        self._footer = footer
        self._searched = searched

    def draw(self, row: Row, comments: Iterable[Comment], marks: Marks) -> list[Strip]:
        has_cursor = marks.cursor is not None
        if row.line():
            strips = self._code(row, marks)
        elif row.note:
            strips = self._note(row.note, has_cursor)
        elif row.kind == "file":
            strips = self._file(row.file, has_cursor)
        else:
            strips = self._heading(row, has_cursor)
        return strips + [line for one in comments for line in self._comment(row, one)]

    def _note(self, note: Note, has_cursor: bool) -> list[Strip]:
        label = f"{note.label}: "
        room = self._width - 2 - len(label)
        lines = _paragraphs(note.text, room)
        endings: list[Parts] = [()] * len(lines)
        if len(lines) > note.lines_in_brief and not note.is_open:
            filled = [line for line in lines if line.strip()]
            count = min(note.lines_in_brief, len(filled))
            more = " ▸" if note.leads_to else f" ▸ {counted(len(lines) - count, 'more line')}"
            rest = filled[len(filled) - count + 1 :] if note.shows_end else filled[1:count]
            lines = [*filled[:1], *rest]
            at = 0 if note.shows_end else len(lines) - 1
            if cell_len(lines[at]) + len(more) > room:
                lines[at] = _paragraphs(lines[at], room - len(more) - 1)[0] + "…"
            endings[at] = [(more, "muted")]
        strips = []
        for number, (line, ending) in enumerate(zip(lines, endings, strict=False)):
            start = " " * len(label) if number else label
            parts = [(start, note.colour), (line, "foreground"), *ending]
            strips += self._marked(parts, "background", has_cursor and not number)
        return strips

    def _file(self, index: int, has_cursor: bool) -> list[Strip]:
        document = self._document
        file = document.files[index]
        is_folded = index in document.folded
        parts = [
            ("▸ " if is_folded else "▾ ", "muted"),
            (f"{file_name(file)} ", "foreground"),
            *file_facts(file),
        ]
        box = "", "muted"
        if document.seen is not None:
            is_seen = index in document.seen
            box = SEEN_BOXES[is_seen], "success" if is_seen else "muted"
        bold = Style(bold=True)
        strips = [one.apply_style(bold) for one in self._marked(parts, "panel", has_cursor, box)]
        if file.is_too_long and not is_folded:
            why = "Too long to show here. Run 'panepal diff' to see it."
            strips += self._marked([(why, "warning")], "background", False)
        if file.stat.is_only_named and not is_folded:
            why = "Over 5 MB, or a repository. You will be asked about it when you merge."
            strips += self._marked([(why, "warning")], "background", False)
        return strips

    def _heading(self, row: Row, has_cursor: bool) -> list[Strip]:
        text = visible((row.new.text if row.new else self._footer).replace("\t", " ")).strip()
        if row.kind != "hunk":
            return self._marked([(text, "muted")], "background", has_cursor)
        has_more = self._document.sections[row.file].hides_lines_round(row.hunk or 0)
        button = " + more lines " if has_more else ""
        return self._marked([(text, "muted")], "surface", has_cursor, (button, "muted"))[:1]

    def _marked(
        self, parts: Parts, ground: str, has_cursor: bool, button: tuple[str, str] = ("", "muted")
    ) -> list[Strip]:
        """The button stands at the right end of the first line."""
        pen = self._pen
        room = self._width - 2 - len(button[0])
        return [
            pen.strip([("▶ " if has_cursor and not number else "  ", "primary")], ground)
            + line
            + pen.strip([] if number else [button], ground, len(button[0]))
            for number, line in enumerate(pen.wrapped(parts, ground, room))
        ]

    def _code(self, row: Row, marks: Marks) -> list[Strip]:
        cursor = marks.cursor
        pen = self._pen
        width = self._width
        if row.kind == "line":
            lines = self._side(row, row.old is not None, width, cursor is not None, marks)
            return [Strip(line, width) for line in lines]
        left = (width - 1) // 2
        right = width // 2
        on_old = cursor is not None and (row.new is None or (cursor and row.old is not None))
        sides = [
            self._side(row, True, left, on_old, marks),
            self._side(row, False, right, cursor is not None and not on_old, marks),
        ]
        height = max(map(len, sides))
        for side, line, cells in zip(sides, (row.old, row.new), (left, right), strict=True):
            blank = pen.segments([], line.sign if line else "surface", cells)
            side += [blank] * (height - len(side))
        border = pen.segments([("│", "border")], "background")
        return [Strip([*old, *border, *new], width) for old, new in zip(*sides, strict=True)]

    def _side(
        self, row: Row, is_old: bool, width: int, has_cursor: bool, marks: Marks
    ) -> list[list[Segment]]:
        pen = self._pen
        file = self._document.files[row.file]
        if (line := row.old if is_old else row.new) is None:
            return [pen.segments([], "surface", width)]
        number = f"{line.old if is_old else line.new:>{_digits(file)}}"
        if has_cursor or marks.is_selected:
            pointer = "▶" if has_cursor else " "
            first = pen.segments([(f"{pointer}{number} ", "background")], "primary")
        else:
            bar = "┃" if marks.is_in_comment else " "
            first = pen.segments([(bar, "warning"), (f"{number} ", "muted")], line.sign)
        first += pen.segments([(f"{line.sign} ", _SIGN_COLOURS[line.sign])], line.sign)
        later = pen.segments([(f" {'↪':>{len(number)}}   ", "muted")], line.sign)
        room = width - Segment.get_line_length(first)
        known = self._document.sections[row.file].colours.known.get(line)
        parts = _code_parts(line, known, self._searched)
        return [
            (later if at else first) + pen.segments(part, line.sign, room)
            for at, part in enumerate(_wrap(parts, room))
        ]

    def _comment(self, row: Row, comment: Comment) -> list[Strip]:
        """Side by side, it is shown under the side that it refers to."""
        pen = self._pen
        text = comment.text
        indent = 0
        width = self._width
        colour = "warning" if comment.by == HUMAN else "foreground"
        if comment.path and not row.line():
            is_hidden = comment.by == HUMAN or row.file in self._document.folded
            where = "not in view" if is_hidden else "as it was"
            text = f"({shown_path(comment.path)}:{comment.numbers}, {where}) {text}"
        elif row.kind == "pair":
            left = (width - 1) // 2
            indent = 0 if comment.is_on_removed_line else left + 1
            width = left if comment.is_on_removed_line else width - indent
        start = pen.strip([], "background", indent) + pen.strip([(COMMENT_BAR, colour)], "surface")
        room = width - len(COMMENT_BAR)
        return [
            (start + line).adjust_cell_length(self._width, pen.style("muted", "background"))
            for words in _paragraphs(text, room)
            for line in pen.wrapped([(words, colour)], "surface", room)
        ]


def _paragraphs(text: str, width: int) -> list[str]:
    """Its lines, broken between words. textwrap takes every character to be one cell wide."""
    width = max(width, 2)
    return [
        line
        for paragraph in visible(text).split("\n")
        for words in textwrap.wrap(paragraph, width, tabsize=_TAB_CELLS) or [""]
        for line in chop_cells(words, width) or [""]
    ]


def _digits(file: FileDiff) -> int:
    numbers = (max(line.old or 0, number_of(line)) for line in file.lines[-2:])
    return max(len(str(max(numbers))), 3)


def _code_parts(line: DiffLine, known: Sequence[Part] | None, searched: str) -> Parts:
    """Tabs and carriage returns are marked, or a change to them could not be seen."""
    parts = []
    column = 0
    matches = _spans_of(searched, line.text) if searched else []
    for part, is_match in cut_at(known or [Part(line.text, PLAIN)], matches):
        highlight = "match" if is_match else line.sign if part.is_changed else None
        for at, piece in enumerate(visible(part.text).split("\t")):
            if at:
                parts.append(("→".ljust(_TAB_CELLS - column % _TAB_CELLS), highlight or "border"))
                column += len(parts[-1][0])
            parts.append((piece, highlight or part.colour))
            column += cell_len(piece)
    return parts


def _spans_of(searched: str, text: str) -> list[Span]:
    flags = re.IGNORECASE if searched == searched.lower() else re.NOFLAG
    return [found.span() for found in re.finditer(re.escape(searched), text, flags)]
