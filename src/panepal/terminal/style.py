"""How a cell looks. The screen keeps a style as one int, a pen; readers get a `Style`."""

from functools import lru_cache
from typing import NamedTuple

BOLD = 1
DIM = 2
ITALIC = 4
UNDERLINE = 8
BLINK = 16
REVERSE = 32
HIDDEN = 64
STRIKE = 128
OVERLINE = 256
# With UNDERLINE, these bits hold its shape: 0 straight, or 2 to 5 as in `SGR 4:n`.
UNDERLINE_SHAPE_SHIFT = 9
UNDERLINE_SHAPE = 7 << UNDERLINE_SHAPE_SHIFT

TRUE_COLOR = 1 << 24

# A pen's fields, from the lowest bit: flags, three colours, a link's number.
# A colour field is 0 for the default, INDEXED | n, or TRUE_COLOR | 0xRRGGBB.
FLAGS = (1 << 12) - 1
INDEXED = 1 << 8
COLOR = (1 << 25) - 1
FG_SHIFT = 12
BG_SHIFT = FG_SHIFT + 25
UNDERLINE_COLOR_SHIFT = BG_SHIFT + 25
LINK_SHIFT = UNDERLINE_COLOR_SHIFT + 25
BACKGROUND = COLOR << BG_SHIFT
LOOKS = (1 << LINK_SHIFT) - 1


class Style(NamedTuple):
    """A colour is None (the default), 0 to 255 (indexed) or `TRUE_COLOR | 0xRRGGBB`."""

    fg: int | None = None
    bg: int | None = None
    flags: int = 0
    link: str | None = None
    underline_color: int | None = None


class Run(NamedTuple):
    text: str
    style: Style
    cells: int


@lru_cache(maxsize=4096)
def style_of(pen: int, link: str | None = None) -> Style:
    return Style(
        _color(pen >> FG_SHIFT),
        _color(pen >> BG_SHIFT),
        pen & FLAGS,
        link,
        _color(pen >> UNDERLINE_COLOR_SHIFT),
    )


def _color(field: int) -> int | None:
    field &= COLOR
    if not field:
        return None
    return field if field & TRUE_COLOR else field & 0xFF
