from dataclasses import replace
from itertools import product

import pyte
import pytest

from panepal.terminal import DEFAULT_PALETTE, REVERSE, TRUE_COLOR, Terminal, paint
from tests.terminal.feeding import fed
from tests.terminal.fidelity.random_output import COLS, ROWS, random_pieces

PALETTE = replace(DEFAULT_PALETTE, foreground=0x111111, background=0x222222)


def shown(terminal, line=0, *args, **options):
    """The row as an outer terminal has it, painted between two borders over older text."""
    outer = fed("|" + "#" * terminal.cols + "|\x1b[2G\x1b[1;45m", cols=terminal.cols + 2, rows=1)
    outer.feed(paint(terminal, line, PALETTE, *args, origin=1, **options).encode())
    assert outer.cursor_state.x == terminal.cols + 1
    outer.feed(b"|")
    cells, cell_styles = outer.cells(0), styles(outer, 0)
    assert cells[0] == cells[-1] == "|"
    assert cell_styles[0] == cell_styles[-1]
    return cells[1:-1], cell_styles[1:-1]


def styles(terminal, line):
    return [run.style for run in terminal.runs(line) for _ in range(run.cells)]


def resolved(color, default):
    if color is None:
        return TRUE_COLOR | default
    return TRUE_COLOR | PALETTE.ansi[color] if color < 16 else color


def test_a_painted_row_shows_the_same_cells_in_the_palettes_colours():
    for seed in range(60):
        terminal = Terminal(COLS, ROWS)
        terminal.feed(b"".join(random_pieces(seed)))
        for line in range(terminal.first_line, terminal.top + ROWS):
            expected = [
                style._replace(fg=resolved(style.fg, 0x111111), bg=resolved(style.bg, 0x222222))
                for style in styles(terminal, line)
            ]
            assert shown(terminal, line) == (terminal.cells(line), expected)


def test_links_and_underline_styles_are_painted():
    terminal = fed("\x1b]8;;https://example.com\a\x1b[4:3;58;5;99ma\x1b[m\x1b]8;;\a")
    first, second, *_ = shown(terminal)[1]
    assert first[2:] == terminal.runs(0)[0].style[2:]
    assert second.link is None


@pytest.mark.parametrize(
    ("highlight", "reversed_cells"),
    [((0, 1), "10000100"), ((2, 4), "01111100"), ((5, 99), "00000011"), ((3, 3), "00000100")],
)
def test_a_highlight_flips_whole_characters(highlight, reversed_cells):
    terminal = fed("a日本\x1b[7mb", cols=8)
    cells, cell_styles = shown(terminal, 0, highlight)
    assert cells == terminal.cells(0)
    assert "".join(str(int(bool(s.flags & REVERSE))) for s in cell_styles) == reversed_cells


@pytest.mark.parametrize(
    ("cluster", "before"),
    [*product(["⚠️", "☝🏽", "👨\u200d👩\u200d👧", "1️⃣"], ["", "1234567"]), ("🇯🇵", "")],
)
def test_borders_stay_straight_in_a_terminal_that_measures_emoji_otherwise(cluster, before):
    outer = pyte.Screen(40, 1)
    row = paint(fed(f"{before}{cluster}x", cols=10), 0, PALETTE, origin=3)
    pyte.Stream(outer).feed(f"\x1b[14G|\x1b[4G{row}")
    assert outer.cursor.x == 13
    assert outer.buffer[0][13].data == "|"
    assert outer.buffer[0][3 + len(before) + 2].data == "x"
