"""Reads and writes the parameters of SGR, the sequence that sets colours and attributes."""

from panepal.terminal import style as s
from panepal.terminal.palette import channels

_FLAG_CODES = {
    1: s.BOLD,
    2: s.DIM,
    3: s.ITALIC,
    5: s.BLINK,
    7: s.REVERSE,
    8: s.HIDDEN,
    9: s.STRIKE,
    53: s.OVERLINE,
}
_UNDERLINES = s.UNDERLINE | s.UNDERLINE_SHAPE
_COLOR_SHIFTS = {38: s.FG_SHIFT, 48: s.BG_SHIFT, 58: s.UNDERLINE_COLOR_SHIFT}


def _underline(shape: int) -> tuple[int, int]:
    if not shape:
        return _UNDERLINES, 0
    return _UNDERLINES, s.UNDERLINE | (shape << s.UNDERLINE_SHAPE_SHIFT if 2 <= shape <= 5 else 0)


# For each code, the bits of the pen that it clears and the bits that it then sets.
_EFFECTS = {
    0: (s.LOOKS, 0),
    **{code: (0, flag) for code, flag in _FLAG_CODES.items()},
    **{code + 20: (flag, 0) for code, flag in _FLAG_CODES.items() if 3 <= code <= 9},
    4: _underline(1),
    6: (0, s.BLINK),
    21: _underline(2),
    22: (s.BOLD | s.DIM, 0),
    24: _underline(0),
    55: (s.OVERLINE, 0),
    **{code + 1: (s.COLOR << shift, 0) for code, shift in _COLOR_SHIFTS.items()},
    **{
        first_code + n: (s.COLOR << shift, (s.INDEXED | first_index + n) << shift)
        for first_code, shift, first_index in (
            (30, s.FG_SHIFT, 0),
            (90, s.FG_SHIFT, 8),
            (40, s.BG_SHIFT, 0),
            (100, s.BG_SHIFT, 8),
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
            cleared, added = _color(details, _COLOR_SHIFTS[code])
        elif code == 4 and details:
            cleared, added = _underline(details[0])
        else:
            cleared, added = _EFFECTS.get(code, (0, 0))
        keep &= ~cleared
        add = add & ~cleared | added
    return keep, add


def _number(field: str) -> int:
    return int(field.partition(":")[0] or 0)


def _color(details: list[int], shift: int) -> tuple[int, int]:
    match details:
        case [5, index, *_] if index < 256:
            return s.COLOR << shift, (s.INDEXED | index) << shift
        case [2, red, green, blue] | [2, _, red, green, blue, *_] if red | green | blue < 256:
            return s.COLOR << shift, (s.TRUE_COLOR | red << 16 | green << 8 | blue) << shift
    return 0, 0


def write_sgr(style: s.Style) -> str:
    """The parameters that give `style` whatever was set before."""
    codes = ["0", *(str(code) for code, flag in _FLAG_CODES.items() if style.flags & flag)]
    if style.flags & s.UNDERLINE:
        shape = (style.flags & s.UNDERLINE_SHAPE) >> s.UNDERLINE_SHAPE_SHIFT
        codes.append(f"4:{shape}" if shape else "4")
    for code, color in ((38, style.fg), (48, style.bg)):
        if color is None:
            continue
        if color & s.TRUE_COLOR:
            codes.append("{};2;{};{};{}".format(code, *channels(color)))
        elif color < 16:
            codes.append(str(code - 8 + color if color < 8 else code + 44 + color))
        else:
            codes.append(f"{code};5;{color}")
    # With colons, a terminal that lacks underline colours skips the whole field.
    if (color := style.underline_color) is not None:
        true_color = color & s.TRUE_COLOR
        codes.append("58:2::{}:{}:{}".format(*channels(color)) if true_color else f"58:5:{color}")
    return ";".join(codes)
