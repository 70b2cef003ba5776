import pytest

from panepal.config import load_settings
from panepal.terminal import Bell, Copy
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.window import start_agents

LEGACY_KEYS = "\x1b\r\x1b\x7f\x1bb\x1b[Z\x03\x11\x10\t\x1a\x00\n\x1b[1;5C\x1bOPé日"


async def asks_for(window, probes, modes):
    probes.print("ada", modes + "asked")
    await window.sees("asked")


async def gets(window, probes, expected, name="ada"):
    await window.until(lambda: len(probes.typed(name)) >= len(expected.encode()), repr(expected))
    assert probes.typed(name).decode() == expected


async def test_keys_that_textual_would_rename_or_drop_reach_the_program(window, probes):
    window.type(LEGACY_KEYS)
    await gets(window, probes, LEGACY_KEYS)


async def test_a_lone_escape_needs_nothing_to_follow_it(window, probes):
    window.type("\x1b")
    await gets(window, probes, "\x1b")


@pytest.mark.parametrize(
    ("mode", "expected"), [("", "\r"), ("\x1b[>1u", "\x1b[13;2u"), ("\x1b[>4;2m", "\x1b[27;2;13~")]
)
async def test_shift_enter_arrives_as_the_program_asked(window, probes, mode, expected):
    await asks_for(window, probes, mode)
    as_kitty_sends_it, as_xterm_sends_it = "\x1b[13;2u", "\x1b[27;2;13~"
    window.type(as_kitty_sends_it + as_xterm_sends_it)
    await gets(window, probes, expected * 2)


async def test_the_outer_terminal_is_asked_for_the_key_events_that_the_pane_wants(window, probes):
    await asks_for(window, probes, "\x1b[>3u")
    await window.until(lambda: window.screen.terminal.modes.kitty_flags == 7, "the flags")
    window.command("2")
    await window.until(lambda: window.screen.terminal.modes.kitty_flags == 5, "the flags to go")


async def test_releases_of_the_keys_that_the_window_took_are_not_passed_on(window, probes):
    await asks_for(window, probes, "\x1b[>3u")
    window.type("\x1b[93;5u\x1b[93;5:3u" + "1\x1b[49;1:3u" + "x\x1b[120;1:3u")
    await gets(window, probes, "x\x1b[120;1:3u")


async def test_a_paste_of_2000_lines_arrives_whole_and_bracketed(window, probes):
    await asks_for(window, probes, "\x1b[?2004h")
    paste = "\x1b[200~" + f"a line with the prefix {PREFIX} in it\r" * 2000 + "\x1b[201~"
    for start in range(0, len(paste), 1000):
        window.type(paste[start : start + 1000])
    await gets(window, probes, paste)


async def test_the_prefix_pressed_twice_is_sent_on_once(window, probes):
    window.type(f"a{PREFIX}{PREFIX}b")
    await gets(window, probes, f"a{PREFIX}b")


async def test_keys_typed_ahead_go_where_the_keys_before_them_pointed(window, probes, team):
    window.type(f"one{PREFIX}2two{PREFIX}mthree\r\x1b[27ufour{PREFIX}?q{PREFIX}1five")
    await gets(window, probes, "onefive")
    await gets(window, probes, "twofour", "bob")
    await window.until(lambda: team.channel.page(limit=5), "the message")
    assert [entry.message.body for entry in team.channel.page(limit=5)] == ["three"]


async def test_mouse_reports_are_in_the_panes_own_coordinates(window, probes):
    probes.print("bob", "\x1b[?1002h\x1b[?1006h\x1b[3;5Hhere")
    await window.sees("here")
    x, y = window.screen.place_of("here")
    window.type(click_at(x, y) + mouse(x, y, 64))
    await gets(window, probes, click_at(4, 2) + mouse(4, 2, 64), "bob")


async def test_focus_events_follow_both_the_pane_and_the_terminal(window, probes):
    await asks_for(window, probes, "\x1b[?1004h")
    window.type(f"{PREFIX}2{PREFIX}1\x1b[O\x1b[I")
    await gets(window, probes, "\x1b[O\x1b[I" * 2)


async def test_a_copy_and_a_bell_reach_the_terminal_and_a_clipboard_read_does_not(window, probes):
    await asks_for(window, probes, "\x1b]52;c;?\a\x1b]52;c;aGVsbG8=\a\a")
    await window.until(lambda: Bell() in window.screen.events, "the bell")
    assert window.screen.events == [Copy("hello"), Bell()]
    assert b"52;c;?" not in window.screen.received


async def test_only_the_focused_pane_may_copy_and_a_setting_stops_even_that(window, team, probes):
    probes.print("bob", "\x1b]52;c;Ym9i\a")
    await window.sees("bob was not allowed to copy: only the focused pane may.")
    probes.print("ada", "\x1b]52;c;YWRh\a")
    await window.sees("ada copied “ada” to the clipboard.")
    (team.address.home / "config.toml").write_text('pane_copy = "off"')
    team.settings = load_settings(team.address.home, team.address.home, {"pane_copy": "focused"})
    team.changed()
    probes.print("ada", "\x1b]52;c;b2Zm\a")
    await window.sees("pane_copy is off")
    assert (window.screen.events, window.controls) == ([Copy("ada")], [{"copy": "ada"}])


async def test_the_prefix_and_the_keys_after_it_can_be_remapped(home, team, attach, probes):
    (home / "config.toml").write_text('prefix = "C-b"\n[keys]\nzoom = "f"')
    team.settings = load_settings(home, home)
    await start_agents(team, "ada=probe", "bob=probe")
    window = await attach()
    window.type(f"{PREFIX}\x02f")
    await window.sees("ctrl+b menu", "zoomed")
    await gets(window, probes, PREFIX)
