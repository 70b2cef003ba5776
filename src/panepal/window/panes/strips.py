"""A pane's rows in the form that Textual draws."""

import re
from functools import lru_cache
from itertools import pairwise

from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.strip import Strip

from panepal import terminal as vt

_FLAGS = {
    "bold": vt.BOLD,
    "dim": vt.DIM,
    "italic": vt.ITALIC,
    "underline": vt.UNDERLINE,
    "blink": vt.BLINK,
    "conceal": vt.HIDDEN,
    "strike": vt.STRIKE,
    "overline": vt.OVERLINE,
}
# Terminals disagree on the width of these, and Textual cannot put the cursor right after one.
_find_uncertain_width = re.compile("[\u200d\ufe0f\U00010000-\U0001ffff]").search


def strip_of(
    terminal: vt.Terminal,
    line: int,
    palette: vt.Palette,
    reverse: tuple[int, int] | None,
    *,
    blank_uncertain: bool,
) -> Strip:
    """`blank_uncertain` leaves out characters of uncertain width, which the painter then adds."""
    segments = []
    x = 0
    for text, style, cells in terminal.runs(line):
        if not text.isascii() and (cell_len(text) != cells or _find_uncertain_width(text)):
            text = _fitted([*terminal.cells(line)[x : x + cells], " "], blank_uncertain)
        segments.append(Segment(text, _rich_style(style, palette)))
        x += cells
    strip = Strip(segments, terminal.cols)
    if not reverse:
        return strip
    start, end = reverse
    middle = strip.crop(start, end)
    swapped = [Segment(text, style and _swapped(style)) for text, style, _ in middle]
    return Strip.join([strip.crop(0, start), Strip(swapped, middle.cell_length), strip.crop(end)])


def _fitted(cells: list[str], blank_uncertain: bool) -> str:
    parts = []
    for cell, following in pairwise(cells):
        width = 0 if not cell else 1 if following else 2
        is_blanked = cell_len(cell) != width or (blank_uncertain and _find_uncertain_width(cell))
        parts.append(" " * width if is_blanked else cell)
    return "".join(parts)


def _swapped(style: RichStyle) -> RichStyle:
    return style + RichStyle.from_color(style.bgcolor, style.color)


@lru_cache(maxsize=2048)
def _rich_style(style: vt.Style, palette: vt.Palette) -> RichStyle:
    fore = _color(style.fg, palette.foreground, palette)
    back = _color(style.bg, palette.background, palette)
    if style.flags & vt.REVERSE:
        fore, back = back, fore
    shown = {name: True for name, flag in _FLAGS.items() if style.flags & flag}
    return RichStyle(color=fore, bgcolor=back, **shown)  # type: ignore[arg-type]


def _color(color: int | None, default: int, palette: vt.Palette) -> Color:
    if color is None:
        color = default
    elif not color & vt.TRUE_COLOR:
        color = palette.indexed(color)
    return Color.from_rgb(color >> 16 & 0xFF, color >> 8 & 0xFF, color & 0xFF)
