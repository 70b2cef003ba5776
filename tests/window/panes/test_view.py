import re

import pytest

from panepal.agents.pty import pane
from panepal.ipc.protocol import frame
from panepal.terminal import TRUE_COLOR, UNDERLINE, Copy, Style, capture
from tests.support.screen import click_at, drag, mouse
from tests.support.window import run_action, start_agents

ALT = 8
LINES = "".join(f"line {number:03}\r\n" for number in range(200))


def copied(window):
    return [event.text for event in window.screen.events if isinstance(event, Copy)]


def style_at(window, text):
    terminal = window.screen.terminal
    _, y = window.screen.place_of(text)
    return next(run.style for run in terminal.runs(terminal.top + y) if text in run.text)


@pytest.fixture
async def scrolled(window, probes):
    probes.print("ada", LINES)
    await window.sees("line 199")
    return window


async def test_colours_links_and_the_cursor_reach_the_terminal(window, probes, team):
    link = "\x1b]8;;https://example.org\x1b\\site\x1b]8;;\x1b\\"
    probes.print("ada", f"\x1b[4;38;2;1;2;3mtrue\x1b[0m \x1b[31mred\x1b[0m {link}\x1b[5 q")
    await window.sees("true red site")
    for _ in ("as painted directly", "as drawn again by Textual"):
        assert style_at(window, "true").fg == TRUE_COLOR | 0x010203
        assert style_at(window, "true").flags == UNDERLINE
        assert style_at(window, "red").fg == TRUE_COLOR | team.themes.theme.palette.ansi[1]
        assert style_at(window, "site").link == "https://example.org"
        await window.until(
            lambda: window.screen.terminal.cursor_state == (14, 2, True, 5), "a cursor"
        )
        window.command("?")
        await window.sees("Help")
        window.type("q")
        await window.no_longer_sees("Help")


async def test_an_old_terminal_gets_256_colours_and_plain_underlines(team, attach, probes):
    await start_agents(team, "ada=probe")
    window = await attach(environ={"TERM_PROGRAM": "Apple_Terminal", "COLORTERM": ""})
    probes.print("ada", "\x1b[4:3;58:5:9;38;2;255;135;0;48;2;40;40;40mwavy")
    await window.sees("wavy")
    runs = window.screen.terminal.runs(window.screen.place_of("wavy")[1])
    assert [run.style for run in runs if "wavy" in run.text] == [Style(208, 235, UNDERLINE)]
    assert b"8;2;" not in window.screen.received


async def test_emoji_show_and_the_borders_stay_straight(window, probes, attach):
    probes.print("ada", "⚠️ careful 日本 👩‍👩‍👧 end")
    for client in (window, await attach()):
        await client.sees("⚠️ careful 日本 👩‍👩‍👧 end")
        terminal = client.screen.terminal
        edges = {list(terminal.cells(terminal.top + y)).index("┃", 1) for y in range(1, 5)}
        assert len(edges) == 1


async def test_a_frame_is_not_shown_until_the_program_ends_it_or_time_runs_out(
    window, probes, team, monkeypatch
):
    probes.print("ada", "a whole frame")
    await window.sees("a whole frame")
    with monkeypatch.context() as patched:
        patched.setattr(pane, "_SYNCHRONIZED_TIMEOUT", 3600)
        probes.print("ada", "\x1b[?2026h\r\x1b[Khalf a frame")
        terminal = team.agents["ada"].terminal
        await window.until(lambda: "half a frame" in capture(terminal), "the pane to parse it")
    window.command("2")  # Textual draws both panes again.
    await window.sees("┏━ 2 bob")
    assert "a whole frame" in window.screen.text
    probes.print("ada", "\x1b[?2026l")
    await window.sees("half a frame")
    probes.print("ada", "\x1b[?2026h that never ends")
    await window.sees("that never ends")


async def test_output_does_not_paint_over_the_menu(window, probes):
    window.command("")
    await window.sees("After ctrl+]")
    probes.print("ada", LINES)
    await window.sees("line 170")
    assert "Write a message" in window.screen.text
    window.type("\x1b")
    await window.sees("line 199")


async def test_the_wheel_scrolls_back_and_the_view_stays_put_until_a_key(scrolled, probes, team):
    scrolled.type(mouse(5, 5, 64) * 10)
    await scrolled.sees("line 140", "scrolled back")
    before = await scrolled.place_of("line 140")
    probes.print("ada", "more\r\n" * 50 + "\aend")
    await scrolled.until(lambda: scrolled.screen.events, "the output")
    assert await scrolled.place_of("line 140") == before
    scrolled.type("x")
    await scrolled.sees("┃end")
    await scrolled.until(lambda: probes.typed("ada") == b"x", "the key")


async def test_scroll_mode_pages_searches_selects_and_copies(scrolled, probes):
    await run_action(scrolled, "scroll")
    await scrolled.sees("v select")
    scrolled.type("\x1b[5~")
    await scrolled.sees("line 130")
    scrolled.type("gjwvj$y")
    await scrolled.until(lambda: copied(scrolled), "the copy")
    assert copied(scrolled) == ["000\nline 001"]
    await scrolled.sees("line 199")
    assert probes.typed("ada") == b""
    scrolled.screen.events.clear()

    await run_action(scrolled, "search", "palette")
    await scrolled.sees("Search upwards")
    scrolled.type("line 01\rnnVy")
    await scrolled.until(lambda: copied(scrolled), "the copy")
    assert copied(scrolled) == ["line 017"]


async def test_a_drag_or_a_double_click_copies_and_alt_takes_the_mouse_from_the_program(
    window, probes
):
    probes.print("ada", "w" * 70 + "\r\nsecond")
    probes.print("bob", "not this\r\n" * 3)
    await window.sees("second", "not this")
    window.type(drag((1, 2), (80, 4)))
    await window.until(lambda: copied(window), "the copy")
    assert copied(window) == ["w" * 70 + "\nsecond"]
    assert window.controls == [{"copy": "w" * 70 + "\nsecond"}]
    window.screen.events.clear()

    window.type(click_at(8, 1) * 2)
    await window.until(lambda: copied(window) == ["ready"], "the word")
    window.screen.events.clear()
    probes.print("ada", "\x1b[2;1H")

    probes.print("ada", "\x1b[?1003h\x1b[?1006hmine")
    await window.sees("mine")
    window.type(drag((1, 2), (4, 2), ALT))
    await window.until(lambda: copied(window) == ["mine"], "the copy")
    assert probes.typed("ada") == b""


async def test_a_selection_can_be_quoted_into_a_message(window, team):
    window.type(drag((1, 1), (11, 1)))
    await run_action(window, "quote", "palette")
    await window.sees("From ada's pane:")
    window.type("why?\r")
    (entry,) = await window.until(lambda: team.channel.page(limit=1), "the message")
    assert entry.message.body == "From ada's pane:\n```\nprobe ready\n```\nwhy?"


async def test_an_exited_harness_keeps_its_screen_and_can_be_restarted(window, probes):
    probes.print("ada", "last words")
    probes.exit("ada", 3)
    await window.sees("last words", "exited with status 3", "✕ exited")
    await run_action(window, "restart")
    await window.no_longer_sees("last words")
    await window.until(lambda: len(probes.starts("ada")) == 2, "the new start")
    window.type("hello")
    await window.until(lambda: probes.typed("ada") == b"hello", "keys in the new pane")


async def test_resizes_are_gathered_and_the_last_size_wins(window, probes, team):
    window.transport.write(frame({"size": (100, 20)}) + frame({"size": (140, 40)}))
    await window.until(lambda: window.link.messages.empty(), "both sizes to be read")
    window.command("mstill tall")
    await window.sees("still tall")
    assert window.screen.place_of("still tall")[1] > 30

    before = len(probes.sizes("ada"))
    for cols in range(141, 201):
        window.tell({"size": (cols, 50)})
    await window.until(lambda: probes.sizes("ada")[-1:] == ["70x47"], "the last size")
    assert len(probes.sizes("ada")) - before <= 6


async def test_a_pane_that_is_drawn_before_it_has_its_size_is_put_right(window, probes, team):
    terminal = team.agents["ada"].terminal
    probes.print("ada", LINES)
    await window.sees("line 199")
    for _ in range(2):
        window.tell({"size": (70, 20)})
        await window.until(lambda: terminal.rows < 20, "the small size")
        window.tell({"size": (140, 40)})
        await window.until(lambda: terminal.rows > 30, "the first size")
        await window.sees(*re.findall(r"line \d+", capture(terminal)))


async def test_with_two_windows_the_one_last_used_sets_the_size(window, attach, probes, team):
    terminal, wide = team.agents["ada"].terminal, 48
    await window.until(lambda: terminal.cols == wide, "the first size")
    small = await attach(size=(120, 30))
    await small.until(lambda: terminal.rows == 27, "the second size")
    window.type("x")
    await window.until(lambda: (terminal.cols, terminal.rows) == (wide, 37), "the first size again")
    probes.print("ada", "for both")
    await window.sees("for both")
    await small.sees("for both")


async def test_a_terminal_that_stopped_reading_gets_a_full_repaint(window, probes, team):
    window.transport.pause_reading()
    terminal, rounds = team.agents["ada"].terminal, iter(range(10_000))
    while not window.link.stalled:
        number = next(rounds)
        row = "".join(f"\x1b[38;2;{number % 256};{x};0mx" for x in range(40))
        probes.print("ada", f"{row}\r\n" * 40 + f"round {number}.")
        await window.until(lambda n=number: f"round {n}." in capture(terminal), "the output")
    probes.print("ada", "\x1b[2J\x1b[Hthe latest")
    window.type("still typing")
    await window.until(lambda: probes.typed("ada") == b"still typing", "the keys")
    window.transport.resume_reading()
    await window.sees("the latest")
    await window.no_longer_sees("xxxx")
