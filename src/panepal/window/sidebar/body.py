"""Lays out message bodies off the event loop, and joins their rows again for a selection."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSI_DARK, ANSISyntaxTheme
from textual.strip import Strip

from panepal.mail.model.bodies import (
    Code,
    Line,
    Markup,
    Span,
    Table,
    lexer_for,
    markup_of,
    parse_body,
)
from panepal.mail.model.message import Message

DECORATION = Style.from_meta({"is_decoration": True})
"""For what is drawn beside a text, and is not copied with it."""

_SELECTED = Style(reverse=True)
_LAST_COLUMN = 1_000_000
Lines = Sequence[Sequence[Segment]]
_BOLD = Style(bold=True)
_CODE = Style(color="cyan")
_LINK = Style(color="blue")
_FAINT = Style(color="bright_black")
_BAR = Segment("│ ", _FAINT + DECORATION)
_WRAPPED = Segment("↪ ", _FAINT + DECORATION)
_SYNTAX = ANSISyntaxTheme(ANSI_DARK)
_WORD = re.compile(r" +|[^ ]+")
_LEAD = re.compile(r" *(?:(?:[-*+>•]|\d{1,3}[.)]) +)?")
_TAB = 4
_COLUMN_GAP = 2
_NARROWEST_COLUMN = 6
# A lexer's regular expressions keep the whole process waiting while they work on a long line.
_LONGEST_HIGHLIGHTED_LINE = 300
FOLDED_CHARACTERS = 3000
_MOST_KEPT = 400
_NOT_YET: Lines = [[Segment("…")]]


class Place(NamedTuple):
    seq: int
    line: int
    """Within that message's card."""
    column: int


@dataclass(frozen=True)
class Selection:
    anchor: Place
    end: Place

    @property
    def seqs(self) -> range:
        first, last = sorted((self.anchor, self.end))
        return range(first.seq, last.seq + 1)

    def columns(self, seq: int, line: int) -> tuple[int, int] | None:
        first, last = sorted((self.anchor, self.end))
        if not first[:2] <= (seq, line) <= last[:2]:
            return None
        start = first.column if (seq, line) == first[:2] else 0
        return start, last.column + 1 if (seq, line) == last[:2] else _LAST_COLUMN

    def highlight(self, seq: int, line: int, strip: Strip) -> Strip:
        if not (columns := self.columns(seq, line)):
            return strip
        before, inside, after = _split(strip, *columns)
        marked = (
            one if _is_decoration(one) else Segment(one.text, _SELECTED + one.style)
            for one in inside
        )
        return Strip([*before, *marked, *after])

    def text(self, rows: Iterable[tuple[int, int, Strip]]) -> str:
        """`rows` has the seq, the line and the content of each row of the selected cards."""
        lines: list[str] = []
        for seq, line, strip in rows:
            if columns := self.columns(seq, line):
                _, inside, _ = _split(strip, *columns)
                text = "".join(one.text for one in inside if not _is_decoration(one))
                joint = joint_of(strip) if lines else None
                if joint is None:
                    lines.append(text)
                else:
                    lines[-1] += joint + text
        return "\n".join(line.rstrip(" ") for line in lines).strip("\n")


@lru_cache(maxsize=64)
def continuing(dropped: str) -> Style:
    """Marks a row that continues the one above. `dropped` is the spaces between the two."""
    return DECORATION + Style.from_meta({"joined_by": dropped})


def joint_of(row: Iterable[Segment]) -> str | None:
    """None for a row that begins a line."""
    metas = (one.style.meta for one in row if one.style)
    return next((meta["joined_by"] for meta in metas if "joined_by" in meta), None)


def _is_decoration(segment: Segment) -> bool:
    return segment.style is not None and "is_decoration" in segment.style.meta


def _split(strip: Strip, start: int, end: int) -> tuple[Strip, Strip, Strip]:
    length = strip.cell_length
    start = min(start, length)
    end = min(end, length)
    return strip.crop(0, start), strip.crop(start, end), strip.crop(end, length)


def body_lines(body: str, markup: Markup, width: int) -> Lines:
    """This can be slow, so call it off the event loop."""
    lines: list[Sequence[Segment]] = []
    for block in parse_body(body.expandtabs(_TAB), markup):
        match block:
            case Line(spans):
                lines += _wrap(_segments(spans), width)
            case Code():
                rows = (row for line in _highlight(block) for row in _wrap(line, width - 2))
                lines += ([_BAR if joint_of(row) is None else _WRAPPED, *row] for row in rows)
            case Table():
                lines += _table(block, width)
    return lines


def _segments(spans: Sequence[Span], *, bold: bool = False) -> list[Segment]:
    segments = []
    for span, following in zip(spans, [*spans[1:], None], strict=False):
        style = _CODE if span.code else _LINK if span.url else None
        segments.append(Segment(span.text, _BOLD + style if bold or span.bold else style))
        if span.url and span.url != span.text and not (following and following.url == span.url):
            segments.append(Segment(f" ({span.url})", _FAINT))
    return segments


def _width(segments: Sequence[Segment]) -> int:
    return sum(cell_len(segment.text) for segment in segments)


def _wrap(segments: Sequence[Segment], width: int) -> Lines:
    """Later rows hang under the first word, past any indentation or list mark."""
    if _width(segments) <= width:
        return [segments]
    lead = _LEAD.match(segments[0].text)
    hang = min(lead.end() if lead else 0, width // 3)
    rows: list[list[Segment]] = [[]]
    used = 0
    has_word = False
    for word in _words(segments):
        size = _width(word)
        is_space = word[0].text.startswith(" ")
        if has_word and used + size > width and (is_space or size <= width - hang):
            rows.append([Segment(" " * hang, continuing(" " * size if is_space else ""))])
            used = hang
            has_word = False
            if is_space:
                continue
        for text, style, _ in word:
            while used + cell_len(text) > width:
                fitting = chop_cells(text[: 4 * width], width - used)[0] if width - used > 1 else ""
                if not fitting and used <= hang:
                    fitting = text[0]
                rows[-1].append(Segment(fitting, style))
                rows.append([Segment(" " * hang, continuing(""))])
                text = text[len(fitting) :]
                used = hang
            rows[-1].append(Segment(text, style))
            used += cell_len(text)
        has_word |= not is_space
    if not any(segment.text.strip() for segment in rows[-1]) and len(rows) > 1:
        rows.pop()
    return [list(Segment.simplify(row)) for row in rows]


def _words(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Runs of spaces and of other characters. One word can have several styles."""
    word: list[Segment] = []
    for text, style, _ in segments:
        for part in _WORD.findall(text):
            if word and (part[0] == " ") != (word[0].text[0] == " "):
                yield word
                word = []
            word.append(Segment(part, style))
    yield word


def _highlight(code: Code) -> Lines:
    plain = code.text.split("\n")
    lexer = lexer_for(code.language) if max(map(len, plain)) <= _LONGEST_HIGHLIGHTED_LINE else None
    if not lexer:
        return [[Segment(line)] for line in plain]
    lines: list[list[Segment]] = [[]]
    for token, text in lexer.get_tokens(code.text):
        style = _SYNTAX.get_style_for_token(token)
        for number, part in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append(Segment(part, style))
    return lines[: len(plain)]


def _table(table: Table, width: int) -> Iterator[Sequence[Segment]]:
    rows = [[_segments(cell, bold=not n) for cell in row] for n, row in enumerate(table.rows)]
    widths = [max(1, *map(_width, column)) for column in zip(*rows, strict=True)]
    room = width - _COLUMN_GAP * (len(widths) - 1)
    widest = room
    while widest > _NARROWEST_COLUMN and sum(min(one, widest) for one in widths) > room:
        widest -= 1
    widths = [min(one, max(widest, _NARROWEST_COLUMN)) for one in widths]
    for number, row in enumerate(rows):
        if sum(widths) > room:  # There are too many columns to stand side by side.
            border = Segment(" │ ", _FAINT)
            yield from _wrap([part for cell in row for part in (*cell, border)][:-1], width)
            continue
        cells = [_wrap(cell, one) for cell, one in zip(row, widths, strict=True)]
        for y in range(max(map(len, cells))):
            line: list[Segment] = []
            for cell, one in zip(cells, widths, strict=True):
                parts = cell[y] if y < len(cell) else ()
                line += [*parts, Segment(" " * (one + _COLUMN_GAP - _width(parts)))]
            yield line[:-1]
        if not number:
            yield [Segment("─" * (sum(widths) + width - room), _FAINT)]


class BodyView(NamedTuple):
    id: str
    text: str
    markup: Markup
    width: int


def view_of(message: Message, width: int, *, whole: bool = False, source: bool = False) -> BodyView:
    """No more of a long body is laid out than a folded card can show."""
    text = message.body if whole or source else message.body[:FOLDED_CHARACTERS]
    return BodyView(message.id, text, "none" if source else markup_of(message), width)


class BodyCache:
    def __init__(self) -> None:
        self.missing: set[BodyView] = set()
        self._laid_out: dict[tuple[str, int], tuple[BodyView, Lines]] = {}

    def get(self, view: BodyView) -> Lines:
        """Until `lay_out` has been given what is `missing`, an earlier layout stands in."""
        found = self._laid_out.get(_key(view))
        if not found or found[0] != view:
            self.missing.add(view)
            found = found or self._laid_out.get((view.id, FOLDED_CHARACTERS))
        return found[1] if found else _NOT_YET

    def lay_out(self, views: Iterable[BodyView]) -> None:
        """Call this from one worker thread at a time."""
        for view in views:
            found = self._laid_out.get(_key(view))
            if not found or found[0] != view:
                self._laid_out[_key(view)] = view, body_lines(view.text, view.markup, view.width)

    def keep_only(self, ids: set[str]) -> None:
        if len(self._laid_out) > _MOST_KEPT:
            self._laid_out = {key: one for key, one in self._laid_out.items() if key[0] in ids}


def _key(view: BodyView) -> tuple[str, int]:
    return view.id, len(view.text)
