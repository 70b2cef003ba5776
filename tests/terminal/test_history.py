import random

import pytest

from panepal.terminal import Position, Style, text_between
from tests.terminal.feeding import fed, lines, numbered


def all_text(terminal):
    end = Position(terminal.top + terminal.rows, 0)
    return text_between(terminal, Position(terminal.first_line, 0), end).rstrip("\n")


@pytest.mark.parametrize("style", ["", "\x1b[31m"])
def test_a_line_keeps_its_number_until_it_falls_out_of_the_scrollback(style):
    terminal = fed(style, scrollback=1000)
    for start in range(0, 3000, 250):
        terminal.feed(numbered(250, start).encode())
        assert terminal.first_line == max(0, start + 247 - 1000)
        assert lines(terminal)[:-1] == [
            f"line {n}" for n in range(terminal.first_line, start + 250)
        ]
    assert terminal.line_text(terminal.first_line - 1) == ""


def test_the_scrollback_can_be_turned_off():
    terminal = fed(numbered(2000), scrollback=0)
    terminal.resize(20, 5)
    assert lines(terminal) == ["line 1997", "line 1998", "line 1999", "", ""]


def test_lines_that_leave_a_region_at_the_top_enter_the_scrollback():
    terminal = fed("\x1b[4Hstatus\x1b[1;3r" + numbered(4))
    assert lines(terminal) == ["line 0", "line 1", "line 2", "line 3", "", "status"]


def test_clearing_the_scrollback_does_not_renumber_the_screen():
    terminal = fed(numbered(900) + "\x1b[3J")
    assert terminal.first_line == terminal.top == 897


def test_rows_with_a_colour_in_every_cell_come_back_as_they_were():
    row = "".join(f"\x1b[48;2;1;2;{n}mx" for n in range(200)) + "\x1b[m\r\n"
    terminal = fed(row * 600, cols=200)
    assert terminal.runs(0) == terminal.runs(terminal.top)
    assert len(terminal.runs(0)) == 200


def test_a_line_is_rewrapped_with_its_styles_and_the_cursor():
    terminal = fed("$ \x1b[31mabcdefgh\x1b[mij", cols=8)
    terminal.resize(5, 4)
    assert lines(terminal) == ["$ abc", "defgh", "ij", ""]
    assert terminal.runs(1)[0].style == Style(fg=1)
    assert terminal.cursor_state[:2] == (2, 2)
    terminal.resize(12, 4)
    terminal.feed(b"k")
    assert lines(terminal) == ["$ abcdefghij", "k", "", ""]


@pytest.mark.parametrize("alphabet", [["a", "b", " "], ["a", " ", "日", "e\u0301", "⚠️"]])
def test_after_any_resizes_the_rows_are_as_if_written_at_that_size(alphabet):
    rng = random.Random(1)
    text = ["".join(rng.choices(alphabet, k=rng.choice((0, 5, 30, 90)))) + "." for _ in range(700)]
    output = "\r\n".join(f"\x1b[3{n % 8}m{line}" for n, line in enumerate(text))
    terminal = fed(output, cols=40, rows=10)
    for cols, rows in ((13, 10), (100, 3), (7, 30), (41, 30), (40, 10)):
        terminal.resize(cols, rows)
        direct = fed(output, cols=cols, rows=rows)
        assert lines(terminal) == lines(direct)
        assert terminal.cursor_state == direct.cursor_state
        assert all_text(terminal) == "\n".join(text)


def test_to_narrow_a_full_scrollback_and_widen_it_again_loses_nothing():
    terminal = fed(numbered(3000), scrollback=2000)
    before = lines(terminal)
    for cols in (10, 4, 3, 2, 20):
        terminal.resize(cols, 4)
    assert lines(terminal) == before


def test_a_line_longer_than_the_scrollback_blocks_keeps_its_text():
    text = "0123456789" * 3000
    terminal = fed(text)
    terminal.resize(33, 4)
    assert all_text(terminal) == text


def test_a_row_erased_with_a_colour_does_not_wrap_when_narrowed():
    terminal = fed("\x1b[44ma\x1b[K\x1b[m\r\nb")
    terminal.resize(5, 4)
    assert lines(terminal) == ["a", "b", "", ""]


def test_a_shorter_screen_gives_up_blank_rows_first_and_a_taller_one_takes_lines_back():
    terminal = fed("a\r\nb\r\nc", rows=6)
    terminal.resize(20, 3)
    assert terminal.top == 0
    terminal.resize(20, 1)
    assert terminal.top == 2
    terminal.resize(20, 4)
    assert (terminal.top, lines(terminal)) == (0, ["a", "b", "c", ""])


def test_the_primary_screen_is_rewrapped_behind_the_alternate_one():
    terminal = fed("0123456789\x1b[?1049h\x1b[H日本語")
    terminal.resize(3, 4)
    assert lines(terminal) == ["日", "", "", ""]
    terminal.feed(b"\x1b[?1049lx")
    assert lines(terminal) == ["012", "345", "678", "9x"]


def test_a_cleared_screen_does_not_continue_the_line_above_it():
    terminal = fed("x" * 25 + "\x1b[2J\x1b[Hnew", cols=5)
    terminal.resize(20, 4)
    assert all_text(terminal) == "xxxxx\nnew"
