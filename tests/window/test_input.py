import pytest

from panepal.config import load_settings
from panepal.terminal import Bell, Copy
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.window import start_agents

LEGACY_KEYS = "\x1b\r\x1b\x7f\x1bb\x1b[Z\x03\x11\x10\t\x1a\x00\n\x1b[1;5C\x1bOPé日"


async def asks_for(desk, probes, modes):
    probes.print("ada", modes + "asked")
    await desk.sees("asked")


async def gets(desk, probes, expected, name="ada"):
    await desk.until(lambda: len(probes.typed(name)) >= len(expected.encode()), repr(expected))
    assert probes.typed(name).decode() == expected


async def test_keys_that_textual_would_rename_or_drop_reach_the_program(desk, probes):
    desk.type(LEGACY_KEYS)
    await gets(desk, probes, LEGACY_KEYS)


async def test_a_lone_escape_needs_nothing_to_follow_it(desk, probes):
    desk.type("\x1b")
    await gets(desk, probes, "\x1b")


@pytest.mark.parametrize("outer", ["\x1b[13;2u", "\x1b[27;2;13~"], ids=["kitty", "xterm"])
@pytest.mark.parametrize(
    ("mode", "expected"), [("", "\r"), ("\x1b[>1u", "\x1b[13;2u"), ("\x1b[>4;2m", "\x1b[27;2;13~")]
)
async def test_shift_enter_arrives_as_the_program_asked(desk, probes, outer, mode, expected):
    await asks_for(desk, probes, mode)
    desk.type(outer)
    await gets(desk, probes, expected)


async def test_the_outer_terminal_is_asked_for_the_key_events_that_the_pane_wants(desk, probes):
    await asks_for(desk, probes, "\x1b[>3u")
    await desk.until(lambda: desk.screen.terminal.modes.kitty_flags == 7, "the flags")
    desk.command("2")
    await desk.until(lambda: desk.screen.terminal.modes.kitty_flags == 5, "the flags to go")


async def test_releases_of_the_keys_that_the_window_took_are_not_passed_on(desk, probes):
    await asks_for(desk, probes, "\x1b[>3u")
    desk.type("\x1b[93;5u\x1b[93;5:3u" + "1\x1b[49;1:3u" + "x\x1b[120;1:3u")
    await gets(desk, probes, "x\x1b[120;1:3u")


async def test_a_paste_of_2000_lines_arrives_whole_and_bracketed(desk, probes):
    await asks_for(desk, probes, "\x1b[?2004h")
    paste = "\x1b[200~" + f"a line with the prefix {PREFIX} in it\r" * 2000 + "\x1b[201~"
    for start in range(0, len(paste), 1000):
        desk.type(paste[start : start + 1000])
    await gets(desk, probes, paste)


async def test_the_prefix_pressed_twice_is_sent_on_once(desk, probes):
    desk.type(f"a{PREFIX}{PREFIX}b")
    await gets(desk, probes, f"a{PREFIX}b")


async def test_keys_typed_ahead_go_where_the_keys_before_them_pointed(desk, probes, team):
    desk.type(f"one{PREFIX}2two{PREFIX}mthree\r\x1b[27ufour{PREFIX}?q{PREFIX}1five")
    await gets(desk, probes, "onefive")
    await gets(desk, probes, "twofour", "bob")
    await desk.until(lambda: team.channel.page(limit=5), "the message")
    assert [entry.message.body for entry in team.channel.page(limit=5)] == ["three"]


async def test_mouse_reports_are_in_the_panes_own_coordinates(desk, probes):
    probes.print("bob", "\x1b[?1002h\x1b[?1006h\x1b[3;5Hhere")
    await desk.sees("here")
    x, y = desk.screen.place_of("here")
    desk.type(click_at(x, y) + mouse(x, y, 64))
    await gets(desk, probes, click_at(4, 2) + mouse(4, 2, 64), "bob")


async def test_focus_events_follow_both_the_pane_and_the_terminal(desk, probes):
    await asks_for(desk, probes, "\x1b[?1004h")
    desk.type(f"{PREFIX}2{PREFIX}1\x1b[O\x1b[I")
    await gets(desk, probes, "\x1b[O\x1b[I" * 2)


async def test_a_copy_and_a_bell_reach_the_terminal_and_a_clipboard_read_does_not(desk, probes):
    await asks_for(desk, probes, "\x1b]52;c;?\a\x1b]52;c;aGVsbG8=\a\a")
    await desk.until(lambda: Bell() in desk.screen.events, "the bell")
    assert desk.screen.events == [Copy("hello"), Bell()]
    assert b"52;c;?" not in desk.screen.received


async def test_only_the_focused_pane_may_copy_and_a_setting_stops_even_that(desk, team, probes):
    probes.print("bob", "\x1b]52;c;Ym9i\a")
    await desk.sees("bob was not allowed to copy: only the focused pane may.")
    probes.print("ada", "\x1b]52;c;YWRh\a")
    await desk.sees("ada copied “ada” to the clipboard.")
    (team.address.home / "config.toml").write_text('pane_copy = "off"')
    team.settings = load_settings(team.address.home, team.address.home, {"pane_copy": "focused"})
    probes.print("ada", "\x1b]52;c;b2Zm\a")
    await desk.sees("pane_copy is off")
    assert (desk.screen.events, desk.controls) == ([Copy("ada")], [{"copy": "ada"}])


async def test_the_prefix_and_the_keys_after_it_can_be_remapped(home, team, attach, probes):
    (home / "config.toml").write_text('prefix = "C-b"\n[keys]\nzoom = "f"')
    team.settings = load_settings(home, home)
    await start_agents(team, "ada=probe", "bob=probe")
    desk = await attach()
    desk.type(f"{PREFIX}\x02f")
    await desk.sees("ctrl+b menu", "zoomed")
    await gets(desk, probes, PREFIX)
