"""Scrolling and searching go on from a pane's own lines into its agent's recorded turns."""

import threading

import pytest

from panepal.agents import turn_log
from panepal.agents.turns.model import Turn, TurnState
from panepal.terminal import Position, Terminal, text_between
from panepal.window.panes import recorded_turns
from panepal.window.panes.recorded_turns import PaneLines, TurnRows
from tests.support.screen import PREFIX, drag, mouse

ALTERNATE = "\x1b[?1049h\x1b[Hon the screen\r\n"
LONG = " ".join(f"word{number}" for number in range(40))


def turn(number, answer=None):
    answer = answer or f"answer {number}.\nsecond line"
    return Turn(TurnState.DONE, 1000.0 + number, 1001.0 + number, f"prompt {number}.", answer)


@pytest.fixture
def record(team):
    def record(*turns):
        for one in turns:
            turn_log.append_turn(turn_log.log_path(team.address, "ada"), one)

    return record


@pytest.fixture
async def window(window, probes):
    probes.print("ada", ALTERNATE)
    await window.sees("on the screen")
    return window


async def copied(window):
    await window.until(lambda: any("copy" in one for one in window.controls), "a copy")
    return next(one["copy"] for one in window.controls if "copy" in one)


async def test_scrolling_up_goes_on_into_the_turns(window, record):
    record(*map(turn, range(200)))
    window.command("[\x1b[5~")
    await window.sees("> prompt 199.", "answer 199.", "end of the recorded", "↑ recorded turns")
    window.type("g")
    await window.sees("> prompt 0.")
    window.type("G")
    await window.sees("on the screen")
    record(turn(200))
    window.type(f"q{PREFIX}[\x1b[5~")
    await window.sees("answer 200.")


async def test_keys_typed_ahead_of_a_search_copy_what_it_finds(window, record, probes):
    record(turn(0, f"needle {LONG} 日本語 é"), *map(turn, range(1, 300)))
    window.command("/needle\rVyafter")
    assert await copied(window) == f"needle {LONG} 日本語 é"
    await window.until(lambda: probes.typed("ada") == b"after", "the later keys")


async def test_a_search_goes_both_ways_between_the_screen_and_the_turns(window, record):
    record(turn(0, "the screen, once"), *map(turn, range(1, 100)))
    window.command("/the screen\r")
    window.type("n")
    await window.sees("the screen, once")
    window.type("n")
    await window.sees("No more matches for 'the screen'")
    window.type("N")
    await window.sees("on the screen")


async def test_each_match_is_found_once_in_either_direction(window, record):
    record(*(turn(number, f"ünï a{number} ünï b{number}") for number in range(3)))
    window.command("/ünï\rnnnnnnNNN\x1b[Cwv$y")
    assert await copied(window) == "b1"


async def test_the_turns_lie_above_the_scrollback_and_their_text_stays_text(window, record, probes):
    record(turn(0, "\x1b]52;c;aGk=\a\x1b[2J[bold]red[/]\u202e\x9b"))
    window.command("[g")
    await window.sees("␛]52;c;aGk=␇␛[2J[bold]red[/]‹U+202E›")
    assert b"52;c;aGk=\a" not in window.screen.received
    window.type("q")

    record(turn(1))
    probes.print("ada", "\x1b[?1049l" + "".join(f"line {n}\r\n" for n in range(600)))
    await window.sees("line 599")
    window.command("/answer 1\r")
    await window.sees("answer 1.", "probe ready", "line 0")


async def test_the_wheel_reaches_them_unless_the_program_wants_it(window, record, probes):
    record(turn(0))
    probes.print("ada", "\x1b[?1000h\x1b[?1006hwants the mouse")
    await window.sees("wants the mouse")
    window.type(mouse(5, 5, 64))
    await window.until(lambda: probes.typed("ada") == b"\x1b[<64;5;5M", "the wheel")
    window.type(mouse(5, 5, 64 + 8))
    await window.sees("second line")
    window.type(mouse(5, 5, 64))
    x, y = await window.place_of("answer 0.")
    window.type(drag((x, y), (x + 5, y)))
    assert await copied(window) == "answer"
    window.type("x")
    await window.no_longer_sees("answer 0.")


async def test_a_new_width_keeps_the_place(window, record):
    record(*(turn(number, f"answer {number}. {LONG}") for number in range(100)))
    window.command("/answer 40.\r")
    await window.sees("answer 40.")
    window.command("z")
    await window.sees("answer 40. " + LONG[:70])


async def test_a_slow_log_holds_up_no_one_who_leaves(window, record, probes, monkeypatch):
    may_read = threading.Event()
    monkeypatch.setattr(turn_log, "read_turns", lambda *_: may_read.wait(30) and [])
    try:
        window.command("[qhello")
        await window.until(lambda: probes.typed("ada") == b"hello", "the keys")
        window.command("/nothing")
        await window.sees("Search upwards: nothing")
        window.type("\rn\x03")
        await window.sees("ctrl+] m write")
        window.type("!")
        await window.until(lambda: probes.typed("ada") == b"hello!", "the keys")
    finally:
        may_read.set()


async def test_a_log_that_cannot_be_read_is_named(window, team):
    turn_log.log_path(team.address, "ada").mkdir(parents=True)
    window.command("[")
    await window.sees("Cannot read")
    window.type("/screen\ry")
    assert await copied(window) == "screen"


@pytest.mark.parametrize("cols", [2, 7, 40])
async def test_wrapped_text_is_copied_as_it_was(cols):
    answer = f"  {LONG}\n\n{'x' * 90}\n日本語 の テキスト 👩‍💻 e\u0301 {'語' * 30} end"
    logged = turn_log.LoggedTurn(turn(0, answer))
    lines = PaneLines(Terminal(cols, 3), await TurnRows(cols).with_older([logged]))
    text = text_between(lines, Position(lines.first_line, 0), Position(0, 0))
    assert text.startswith(logged.to_text())
    assert all(len(lines.row(line).text) <= cols for line in range(lines.first_line, 0))


async def test_a_huge_log_is_shown_only_in_part(window, record, monkeypatch):
    monkeypatch.setattr(recorded_turns, "MOST_ROWS", 100)
    record(*map(turn, range(100)))
    window.command("[g")
    await window.sees("run 'panepal turns'", "answer 80.")
