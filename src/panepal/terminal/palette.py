"""The colours behind "default" and the 256 indexed colours, as 0xRRGGBB."""

from collections.abc import Sequence
from dataclasses import dataclass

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
