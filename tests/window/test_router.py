from panepal.config import load_settings
from panepal.terminal import Bell, Copy
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.window import start_agents

LEGACY_KEYS = "\x1b\r\x1b\x7f\x1bb\x1b[Z\x03\x11\x10\t\x1a\x00\n\x1b[1;5C\x1bOPé日"


async def asks_for(window, probes, modes):
    before = window.screen.text.count("asked")
    probes.print("ada", modes + "asked\r\n")
    await window.until(lambda: window.screen.text.count("asked") > before, modes)


async def gets(window, probes, expected, name="ada"):
    await window.until(lambda: len(probes.typed(name)) >= len(expected.encode()), repr(expected))
    assert probes.typed(name).decode() == expected
    probes.forget_typed(name)


async def test_keys_a_lone_escape_a_doubled_prefix_and_a_long_paste_arrive_unchanged(
    window, probes
):
    window.type(LEGACY_KEYS)
    await gets(window, probes, LEGACY_KEYS)

    window.type("\x1b")
    await gets(window, probes, "\x1b")

    window.type(f"a{PREFIX}{PREFIX}b")
    await gets(window, probes, f"a{PREFIX}b")

    await asks_for(window, probes, "\x1b[?2004h")
    paste = "\x1b[200~" + f"a line with the prefix {PREFIX} in it\r" * 2000 + "\x1b[201~"
    for start in range(0, len(paste), 1000):
        window.type(paste[start : start + 1000])
    await gets(window, probes, paste)


async def test_shift_enter_arrives_as_the_program_asked(window, probes):
    from_kitty = "\x1b[13;2u"
    from_xterm = "\x1b[27;2;13~"
    for mode, expected in (("", "\r"), ("\x1b[>4;2m", from_xterm), ("\x1b[>1u", from_kitty)):
        await asks_for(window, probes, mode)
        window.type(from_kitty + from_xterm)
        await gets(window, probes, expected * 2)


async def test_a_pane_gets_the_key_releases_that_it_asks_for_but_not_the_windows(window, probes):
    await asks_for(window, probes, "\x1b[>3u")
    window.type("\x1b[93;5u\x1b[93;5:3u" + "1\x1b[49;1:3u" + "x\x1b[120;1:3u")
    await gets(window, probes, "x\x1b[120;1:3u")

    await asks_for(window, probes, "\x1b[>3u")
    await window.until(lambda: window.screen.terminal.modes.kitty_flags == 7, "the flags")
    window.command("2")
    await window.until(lambda: window.screen.terminal.modes.kitty_flags == 5, "the flags to go")


async def test_keys_typed_ahead_go_where_the_keys_before_them_pointed(window, probes, team):
    window.type(f"one{PREFIX}2two{PREFIX}mthree\r\x1b[27ufour{PREFIX}?q{PREFIX}1five")
    await gets(window, probes, "onefive")
    await gets(window, probes, "twofour", "bob")
    await window.until(lambda: team.channel.page(limit=5), "the message")
    assert [entry.message.body for entry in team.channel.page(limit=5)] == ["three"]


async def test_focus_events_and_mouse_reports_are_the_panes_own(window, probes):
    await asks_for(window, probes, "\x1b[?1004h")
    window.type(f"{PREFIX}2{PREFIX}1\x1b[O\x1b[I")
    await gets(window, probes, "\x1b[O\x1b[I" * 2)

    probes.print("bob", "\x1b[?1002h\x1b[?1006h\x1b[3;5Hhere")
    x, y = await window.place_of("here")
    window.type(click_at(x, y) + mouse(x, y, 64))
    await gets(window, probes, click_at(4, 2) + mouse(4, 2, 64), "bob")


async def test_a_copy_and_a_bell_reach_the_terminal_and_a_clipboard_read_does_not(window, probes):
    await asks_for(window, probes, "\x1b]52;c;?\a\x1b]52;c;aGVsbG8=\a\a")
    await window.until(lambda: Bell() in window.screen.events, "the bell")
    assert window.screen.events == [Copy("hello"), Bell()]
    assert b"52;c;?" not in window.screen.received


async def test_only_the_focused_pane_may_copy_and_a_setting_stops_even_that(window, team, probes):
    probes.print("bob", "\x1b]52;c;Ym9i\a")
    await window.sees("bob tried to copy, but only the focused pane can.")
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
