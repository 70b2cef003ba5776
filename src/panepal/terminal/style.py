"""How a cell looks: the palette, the styles, and the SGR sequences that set them.

The screen keeps a style as one int, a pen. Readers get a `Style`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)
_FIRST_CUBE = 16
_FIRST_GREY = 232


@dataclass(frozen=True, slots=True)
class Palette:
    foreground: int
    background: int
    cursor: int
    ansi: Sequence[int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "ansi", tuple(self.ansi))
        if len(self.ansi) != _FIRST_CUBE:
            raise ValueError(f"A palette needs 16 ANSI colours, not {len(self.ansi)}.")

    @property
    def dark(self) -> bool:
        return is_dark(self.background)

    def indexed(self, index: int) -> int:
        return self.ansi[index] if index < _FIRST_CUBE else _fixed(index)


DEFAULT_PALETTE = Palette(
    foreground=0xE5E5E5,
    background=0x000000,
    cursor=0xE5E5E5,
    ansi=(
        *(0x000000, 0xCD0000, 0x00CD00, 0xCDCD00, 0x0000EE, 0xCD00CD, 0x00CDCD, 0xE5E5E5),
        *(0x7F7F7F, 0xFF0000, 0x00FF00, 0xFFFF00, 0x5C5CFF, 0xFF00FF, 0x00FFFF, 0xFFFFFF),
    ),
)


def channels(rgb: int) -> tuple[int, int, int]:
    return rgb >> 16 & 0xFF, rgb >> 8 & 0xFF, rgb & 0xFF


def is_dark(rgb: int) -> bool:
    red, green, blue = channels(rgb)
    return 299 * red + 587 * green + 114 * blue < 128_000


def nearest_indexed(rgb: int) -> int:
    """The closest of colours 16 to 255, which look the same in every terminal."""
    wanted = channels(rgb)
    red, green, blue = (min(range(6), key=lambda n: abs(_CUBE_LEVELS[n] - c)) for c in wanted)
    cube = _FIRST_CUBE + 36 * red + 6 * green + blue
    grey = _FIRST_GREY + max(0, min(23, (sum(wanted) // 3 - 3) // 10))

    def distance(index: int) -> int:
        return sum((a - b) ** 2 for a, b in zip(wanted, channels(_fixed(index)), strict=True))

    return min(cube, grey, key=distance)


def _fixed(index: int) -> int:
    if index >= _FIRST_GREY:
        return (8 + 10 * (index - _FIRST_GREY)) * 0x010101
    n = index - _FIRST_CUBE
    return _CUBE_LEVELS[n // 36] << 16 | _CUBE_LEVELS[n // 6 % 6] << 8 | _CUBE_LEVELS[n % 6]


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


_FLAG_CODES = {
    1: BOLD,
    2: DIM,
    3: ITALIC,
    5: BLINK,
    7: REVERSE,
    8: HIDDEN,
    9: STRIKE,
    53: OVERLINE,
}
_UNDERLINES = UNDERLINE | UNDERLINE_SHAPE
_COLOR_SHIFTS = {38: FG_SHIFT, 48: BG_SHIFT, 58: UNDERLINE_COLOR_SHIFT}


def _underline(shape: int) -> tuple[int, int]:
    if not shape:
        return _UNDERLINES, 0
    return _UNDERLINES, UNDERLINE | (shape << UNDERLINE_SHAPE_SHIFT if 2 <= shape <= 5 else 0)


# For each code, the bits of the pen that it clears and the bits that it then sets.
_EFFECTS = {
    0: (LOOKS, 0),
    **{code: (0, flag) for code, flag in _FLAG_CODES.items()},
    **{code + 20: (flag, 0) for code, flag in _FLAG_CODES.items() if 3 <= code <= 9},
    4: _underline(1),
    6: (0, BLINK),
    21: _underline(2),
    22: (BOLD | DIM, 0),
    24: _underline(0),
    55: (OVERLINE, 0),
    **{code + 1: (COLOR << shift, 0) for code, shift in _COLOR_SHIFTS.items()},
    **{
        first_code + n: (COLOR << shift, (INDEXED | first_index + n) << shift)
        for first_code, shift, first_index in (
            (30, FG_SHIFT, 0),
            (90, FG_SHIFT, 8),
            (40, BG_SHIFT, 0),
            (100, BG_SHIFT, 8),
        )
        for n in range(8)
    },
}


def read_sgr(parameters: str) -> tuple[int, int]:
    """Return `(keep, add)` such that the new pen is `pen & keep | add`."""
    keep = -1
    add = 0
    fields = iter(parameters.split(";"))
    for field in fields:
        code, *details = map(_number, field.split(":"))
        if code in _COLOR_SHIFTS:
            if not details:
                details = [_number(next(fields, ""))]
                wanted = {5: 1, 2: 3}.get(details[0], 0)
                details += [_number(next(fields, "")) for _ in range(wanted)]
            cleared, added = _read_color(details, _COLOR_SHIFTS[code])
        elif code == 4 and details:
            cleared, added = _underline(details[0])
        else:
            cleared, added = _EFFECTS.get(code, (0, 0))
        keep &= ~cleared
        add = add & ~cleared | added
    return keep, add


def _number(field: str) -> int:
    return int(field.partition(":")[0] or 0)


def _read_color(details: list[int], shift: int) -> tuple[int, int]:
    match details:
        case [5, index, *_] if index < 256:
            return COLOR << shift, (INDEXED | index) << shift
        case [2, red, green, blue] | [2, _, red, green, blue, *_] if red | green | blue < 256:
            return COLOR << shift, (TRUE_COLOR | red << 16 | green << 8 | blue) << shift
    return 0, 0


def write_sgr(style: Style) -> str:
    """The parameters that give `style` whatever was set before."""
    codes = ["0", *(str(code) for code, flag in _FLAG_CODES.items() if style.flags & flag)]
    if style.flags & UNDERLINE:
        shape = (style.flags & UNDERLINE_SHAPE) >> UNDERLINE_SHAPE_SHIFT
        codes.append(f"4:{shape}" if shape else "4")
    for code, color in ((38, style.fg), (48, style.bg)):
        if color is None:
            continue
        if color & TRUE_COLOR:
            codes.append("{};2;{};{};{}".format(code, *channels(color)))
        elif color < 16:
            codes.append(str(code - 8 + color if color < 8 else code + 44 + color))
        else:
            codes.append(f"{code};5;{color}")
    # With colons, a terminal that lacks underline colours skips the whole field.
    if (color := style.underline_color) is not None:
        true_color = color & TRUE_COLOR
        codes.append("58:2::{}:{}:{}".format(*channels(color)) if true_color else f"58:5:{color}")
    return ";".join(codes)
