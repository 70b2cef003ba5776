import pytest

from panepal import terminal as t
from panepal.terminal import Cursor, Run, Style
from tests.terminal.feeding import fed, lines


def style_after(parameters):
    return fed(f"\x1b[{parameters}mx").runs(0)[0].style


@pytest.mark.parametrize(
    ("parameters", "style"),
    [
        ("1;2;3", Style(flags=t.BOLD | t.DIM | t.ITALIC)),
        ("4;5;7;8;9", Style(flags=t.UNDERLINE | t.BLINK | t.REVERSE | t.HIDDEN | t.STRIKE)),
        ("1;2;22", Style()),
        ("30;107", Style(fg=0, bg=15)),
        ("38;5;208;48;2;0;0;0", Style(fg=208, bg=t.TRUE_COLOR)),
        ("38:2:1:2:3;48:2::4:5:6", Style(fg=t.TRUE_COLOR | 0x010203, bg=t.TRUE_COLOR | 0x040506)),
        ("58;5;9;4", Style(flags=t.UNDERLINE, underline_color=9)),
        ("31;38;5;256", Style(fg=1)),
        ("31;;1", Style(flags=t.BOLD)),
    ],
)
def test_sgr_sets_the_style(parameters, style):
    assert style_after(parameters) == style


def test_runs_cover_every_cell():
    assert fed("a\x1b[31m日e\u0301\x1b[44m\x1b[2X", cols=8).runs(0) == [
        Run("a", Style(), 1),
        Run("日e\u0301", Style(fg=1), 3),
        Run("  ", Style(bg=4), 2),
        Run("  ", Style(), 2),
    ]


@pytest.mark.parametrize(
    "cluster", ["⚠️", "👨\u200d👩\u200d👧", "🇯🇵", "👍🏽", "☝🏽", "1️⃣", "❤️\u200d🔥"]
)
def test_an_emoji_takes_two_cells_even_when_it_comes_a_byte_at_a_time(cluster):
    terminal = t.Terminal(10, 1)
    for byte in f"{cluster} careful".encode():
        terminal.feed(bytes([byte]))
    assert terminal.cells(0) == [cluster, "", *" careful"]


def test_an_emoji_that_widens_in_the_last_column_moves_to_the_next_row():
    terminal = fed("abc⚠️d", cols=4)
    assert lines(terminal)[:2] == ["abc", "⚠️d"]
    assert terminal.wrapped(0)


def test_direction_overrides_never_reach_a_cell():
    assert fed("a\u202eb\u2066c\u2028d\x9be").line_text(0) == "abcde"


@pytest.mark.parametrize(
    "sequence",
    [
        "[<u",
        "[>4;2m",
        "[?4m",
        "[1;2;3 z",
        "_Gi=31,s=1,a=q;AAAA\x1b\\",
        "]1337;x\a",
        "Pq#0\x1b\\",
        "%G",
    ],
)
def test_a_private_or_unknown_sequence_neither_prints_nor_styles(sequence):
    assert fed(f"a\x1b{sequence}b", cols=2).runs(0) == [Run("ab", Style(), 2)]


def test_the_earlier_screen_is_back_when_a_full_screen_program_exits():
    terminal = fed("1\r\n2\r\n3\r\n4\r\n$ vim\x1b[?1049h\x1b[H" + "text\r\n" * 9)
    assert terminal.alternate
    assert terminal.first_line == terminal.top
    terminal.feed(b"\x1b[?1049l")
    assert lines(terminal) == ["1", "2", "3", "4", "$ vim"]
    assert terminal.cursor_state[:2] == (5, 3)


def test_the_cursor_has_a_place_a_shape_and_can_hide():
    assert fed("\x1b[2;3H\x1b[5 q\x1b[?25l").cursor_state == Cursor(2, 1, False, 5)
    assert fed("x" * 20).cursor_state == Cursor(19, 0, True, 0)


def test_a_frame_is_held_until_the_program_or_the_host_ends_it():
    assert not fed("\x1b[?2026hx\x1b[?2026l").synchronized
    terminal = fed("\x1b[?2026hx")
    assert terminal.synchronized
    terminal.end_synchronized()
    assert not terminal.synchronized


def test_only_changed_rows_are_dirty():
    terminal = fed("")
    assert terminal.take_dirty() == {0, 1, 2, 3}
    terminal.feed(b"\x1b[3Hx\x1b[H")
    assert terminal.take_dirty() == {2}
    assert terminal.take_dirty() == set()


def test_a_full_reset_ends_every_input_mode():
    terminal = fed("\x1b[?1;1003;1004;1006;2004;1049h\x1b[>7u\x1b[>4;2m\x1b=")
    assert terminal.modes.wants_motion
    terminal.feed(b"\x1bc")
    assert terminal.modes == t.InputModes()


def test_each_screen_has_its_own_stack_of_kitty_flags():
    terminal = fed("\x1b[>1u\x1b[>7u")
    seen = []
    for step in ("", "[?1049h", "[>8u", "[=3;2u", "[=1;3u", "[?1049l", "[<u", "[<99u"):
        terminal.feed(f"\x1b{step}".encode())
        seen.append(terminal.modes.kitty_flags)
    assert seen == [7, 0, 8, 11, 10, 7, 1, 0]
