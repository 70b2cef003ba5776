"""Turns a row into the bytes that show it in the outer terminal."""

import re
from functools import lru_cache

from panepal.terminal.row import TAIL, Row
from panepal.terminal.style import LOOKS, REVERSE, TRUE_COLOR, Palette, Style, style_of, write_sgr
from panepal.terminal.terminal import Terminal

END_LINK = "\x1b]8;;\x1b\\"

# Emoji and other recent characters, whose width depends on the terminal's version of Unicode.
_find_disputed = re.compile(
    "[\xad\u2630-\u2637\u268a-\u268f\u4dc0-\u4dff\U00010000-\U0001ffff]"
).search
_find_emoji = re.compile("[\u2190-\u2bff\U0001f000-\U0001ffff]").findall
_match_flag = re.compile("[\U0001f1e6-\U0001f1ff]{2}").fullmatch


class _Codes(dict[int, str]):
    """The SGR sequence of each pen, under one palette."""

    def __init__(self, palette: Palette) -> None:
        self._palette = palette

    def __missing__(self, pen: int) -> str:
        if len(self) > 4096:
            self.clear()
        style = style_of(pen)
        underline = style.underline_color
        shown = Style(
            self._resolve(style.fg, self._palette.foreground),
            self._resolve(style.bg, self._palette.background),
            style.flags,
            underline_color=None if underline is None else self._resolve(underline, 0),
        )
        self[pen] = f"\x1b[{write_sgr(shown)}m"
        return self[pen]

    def _resolve(self, color: int | None, default: int) -> int:
        if color is None:
            color = default
        elif color < 16:
            color = self._palette.ansi[color]
        elif color < 256:
            return color
        return TRUE_COLOR | color


_codes_for = lru_cache(maxsize=4)(_Codes)


def paint(
    terminal: Terminal,
    line: int,
    palette: Palette,
    highlight: tuple[int, int] | None = None,
    *,
    origin: int = 0,
) -> str:
    """
    Return ANSI text that covers exactly the row's cells when written at column `origin`.

    It needs no style to be set before it, and leaves none set.
    """
    row = terminal.row(line)
    cols = terminal.cols
    if highlight:
        row = _highlighted(row, cols, *highlight)
    codes = _codes_for(palette)
    text = row.text
    careful = bool(row.marks or (not text.isascii() and _find_disputed(text)))
    parts: list[str] = []
    start = 0
    for end, pen in zip(row.ends, row.pens, strict=True):
        cells = _anchored(row, start, end, origin, cols) if careful else text[start:end]
        if pen > LOOKS and (url := terminal.link(pen)):
            cells = f"{begin_link(url)}{cells}{END_LINK}"
        parts += (codes[pen], cells)
        start = end
    if start < cols:
        if not row.pens or row.pens[-1]:
            parts.append(codes[0])
        parts.append(" " * (cols - start))
    parts.append("\x1b[0m")
    return "".join(parts).replace(TAIL, "")


def begin_link(url: str) -> str:
    return f"\x1b]8;;{url}\x1b\\"


def _highlighted(row: Row, cols: int, start: int, end: int) -> Row:
    start = max(start, 0)
    end = min(end, cols)
    if start >= end:
        return row
    row = row.slice(0, cols)
    row.pad(cols)
    if row.text[start] == TAIL:
        start -= 1
    if row.text[end : end + 1] == TAIL:
        end += 1
    shown = row.slice(0, start)
    middle = row.slice(start, end)
    middle.pens = [pen ^ REVERSE for pen in middle.pens]
    shown.extend(middle)
    shown.extend(row.slice(end, cols))
    return shown


def _anchored(row: Row, start: int, end: int, origin: int, cols: int) -> str:
    """Cells that stay in their columns even if the outer terminal measures some differently."""
    text = row.text
    marks = row.marks or {}
    parts = []
    for x in range(start, end):
        char = text[x]
        if x not in marks and (char < "\xad" or not _find_disputed(char)):
            parts.append(char)
            continue
        width = 2 if text[x + 1 : x + 2] == TAIL else 1
        cluster = char + marks.get(x, "")
        # A terminal that does not join emoji draws each one, which must not cross the border.
        emoji = len(_find_emoji(cluster))
        if emoji > 1 and x + 2 * emoji > cols and not _match_flag(cluster):
            cluster = char
        parts.append(f"\x1b[{width}X{cluster}\x1b[{origin + x + width + 1}G")
    return "".join(parts)
