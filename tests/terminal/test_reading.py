import pytest

from panepal.terminal import Position as P
from panepal.terminal import capture, find, text_between, word_at
from tests.terminal.feeding import fed, numbered


@pytest.mark.parametrize(
    ("output", "start", "end", "text"),
    [
        ("one two   three\r\nfour  ", P(0, 4), P(2, 9), "two   three\nfour"),
        ("abc\r\n\r\ndef", P(2, 1), P(0, 1), "bc\n\nd"),
        ("abc\r\ndef", P(0, 0), P(1, 0), "abc\n"),
        ("123456789日本", P(0, 8), P(1, 2), "9日"),
        ("日本e\u0301x", P(0, 1), P(0, 5), "日本e\u0301"),
        ("日本", P(0, 1), P(0, 1), ""),
        ("abc", P(-50, 3), P(0, 2), "ab"),
    ],
)
def test_text_between_two_places(output, start, end, text):
    assert text_between(fed(output, cols=10), start, end) == text


@pytest.mark.parametrize(
    ("output", "place", "word"),
    [
        ("see (src/main.py:12) now", P(1, 2), "src/main.py:12"),
        ("│日本語│", P(0, 6), "日本語"),
        ("a cafe\u0301 b", P(0, 5), "cafe\u0301"),
        ("f(x)", P(0, 1), "("),
        ("abc", P(0, 7), ""),
    ],
)
def test_the_word_at_a_place(output, place, word):
    terminal = fed(output, cols=10)
    assert text_between(terminal, *word_at(terminal, place)) == word


def test_a_search_goes_across_wraps_and_counts_in_cells():
    terminal = fed("日本e\u0301 needle語", cols=10)
    span = (P(0, 6), P(1, 4))
    assert find(terminal, "needle語", P(0, 0)) == span
    assert find(terminal, "needle語", P(3, 0), backwards=True) == span


def test_a_capital_makes_a_search_match_case():
    terminal = fed("İ error Error a.c")
    assert find(terminal, "error", P(0, 3)) == (P(0, 8), P(0, 13))
    assert find(terminal, "Error", P(0, 0)) == (P(0, 8), P(0, 13))
    assert find(terminal, "ERROR", P(0, 0)) is None
    assert find(terminal, "e.r", P(0, 0)) is None
    assert find(terminal, "", P(0, 0)) is None


def test_a_search_steps_through_every_match_in_the_scrollback_either_way():
    terminal = fed(numbered(1500))
    expected = [P(n, 5) for n in range(1500) if str(n).startswith("14")]
    forwards, place = [], P(-1, 0)
    while span := find(terminal, "e 14", place):
        forwards.append(P(span[0].line, span[0].col + 2))
        place = span[1]
    backwards, place = [], P(9999, 0)
    while span := find(terminal, "e 14", place, backwards=True):
        backwards.append(P(span[0].line, span[0].col + 2))
        place = span[0]
    assert forwards == backwards[::-1] == expected


def test_a_search_finds_text_at_every_row_end_of_a_very_long_line():
    terminal = fed("..." + "".join(f"<{n:04}>" for n in range(1400)), cols=6)
    for n in range(0, 1400, 73):
        assert find(terminal, f"<{n:04}>", P(n, 0)) == (P(n, 3), P(n + 1, 3))


def test_a_capture_has_one_line_a_row():
    terminal = fed("old\r\n\x1b[1;31mred\x1b[m plain\r\n", rows=2)
    assert capture(terminal) == "red plain\n"
    assert capture(terminal, history=True) == "old\nred plain\n"
    assert capture(terminal, ansi=True) == "\x1b[0;1;31mred\x1b[0m plain\n"
