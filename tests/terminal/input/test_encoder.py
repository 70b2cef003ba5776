import pytest

from panepal.terminal import Focus, InputDecoder, Mouse, Paste, Reply, encode, key_name, parse_key
from tests.terminal.feeding import fed

MODIFY_1, MODIFY_2 = "\x1b[>4;1m", "\x1b[>4;2m"

# What each key gives a legacy program, one with modifyOtherKeys 2, and one with kitty flag 1.
ENCODINGS = {
    "shift+enter": ("\r", "\x1b[27;2;13~", "\x1b[13;2u"),
    "alt+enter": ("\x1b\r", "\x1b[27;3;13~", "\x1b[13;3u"),
    "alt+backspace": ("\x1b\x7f", "\x1b[27;3;127~", "\x1b[127;3u"),
    "ctrl+backspace": ("\b", "\x1b[27;5;127~", "\x1b[127;5u"),
    "alt+b": ("\x1bb", "\x1b[27;3;98~", "\x1b[98;3u"),
    "alt+shift+b": ("\x1bB", "\x1b[27;4;66~", "\x1b[98;4u"),
    "shift+tab": ("\x1b[Z", "\x1b[Z", "\x1b[9;2u"),
    "ctrl+c": ("\x03", "\x1b[27;5;99~", "\x1b[99;5u"),
    "ctrl+q": ("\x11", "\x1b[27;5;113~", "\x1b[113;5u"),
    "ctrl+p": ("\x10", "\x1b[27;5;112~", "\x1b[112;5u"),
    "ctrl+space": ("\0", "\x1b[27;5;32~", "\x1b[32;5u"),
    "ctrl+1": ("1", "\x1b[27;5;49~", "\x1b[49;5u"),
    "super+k": ("", "\x1b[27;9;107~", "\x1b[107;9u"),
    "tab": ("\t", "\t", "\t"),
    "enter": ("\r", "\r", "\r"),
    "escape": ("\x1b", "\x1b", "\x1b[27u"),
    "A": ("A", "A", "A"),
    "日": ("日", "日", "日"),
    "ctrl+up": ("\x1b[1;5A",) * 3,
    "pagedown": ("\x1b[6~",) * 3,
    "f1": ("\x1bOP", "\x1bOP", "\x1b[P"),
    "f3": ("\x1bOR", "\x1bOR", "\x1b[13~"),
    "f17": ("\x1b[15;2~", "\x1b[15;2~", "\x1b[57380u"),
}
ASKS = ("", MODIFY_2, "\x1b[>1u")


def relayed(typed, asked):
    terminal, decoder = fed(asked), InputDecoder()
    events = decoder.feed(typed) + decoder.flush()
    return b"".join(encode(event, terminal) for event in events)


@pytest.mark.parametrize(("name", "encodings"), ENCODINGS.items())
def test_a_key_arrives_as_the_program_asked_whatever_the_outer_terminal_speaks(name, encodings):
    for asked, expected in zip(ASKS, encodings, strict=True):
        assert encode(parse_key(name), fed(asked)) == expected.encode()
        for typed in encodings[1:] if name != "f17" else encodings[2:]:
            assert relayed(typed.encode(), asked) == expected.encode()


@pytest.mark.parametrize(
    ("typed", "asked", "expected"),
    [
        ("\x1b[A\x1b[H", "\x1b[?1h", "\x1bOA\x1bOH"),
        ("\x1bOA\x1b[1;129B", "", "\x1b[A\x1b[B"),
        ("\x1b[57414u\x1bOp", "\x1b=", "\x1bOM\x1bOp"),
        ("\x1b[57414;129u", "\x1b=", "\r"),
        ("\x1bOp", "", "0"),
        ("\r", "\x1b[20h", "\r\n"),
        ("\x03\x1bb\x1b[13;2u\x1b[49;5u", MODIFY_1, "\x03\x1bb\x1b[27;2;13~\x1b[27;5;49~"),
        ("\x03\x1b\r", "\x1b[>1u", "\x1b[99;5u\x1b[13;3u"),
        ("\x1b[1089::99;5u", "", "\x03"),
        ("\x1b[1089::99;5u", "\x1b[>5u", "\x1b[1089::99;5u"),
        ("\x1b[97:65;6u", "\x1b[>1u", "\x1b[97;6u"),
        ("\x1b[97;65u\x1b[97;1:3u\x1b[57441;2u", "", "A"),
        ("\x1b[97;1:3u\x1b[1;1:2A\x1b[57441;2u", "\x1b[>1u", "\x1b[A"),
        ("a\x1b[97;1:3u\x1b[1;1:2A\x1b[13;1:3u", "\x1b[>7u", "a\x1b[97;1:3u\x1b[1;1:2A"),
        ("a\r\x1b[57441;2u", "\x1b[>8u", "\x1b[97u\x1b[13u\x1b[57441;2u"),
        ("aA", "\x1b[>31u", "\x1b[97;;97u\x1b[97:65;2;65u"),
    ],
)
def test_each_mode_changes_only_its_own_keys(typed, asked, expected):
    assert relayed(typed.encode(), asked) == expected.encode()


def test_every_legacy_byte_reaches_a_legacy_program_unchanged():
    for byte in range(256):
        for typed in (bytes([byte]), bytes([0x1B, byte])):
            assert relayed(typed, "") == typed


@pytest.mark.parametrize("typed", [b"\x1b[99;2~", b"\x1bOz", b"\xff\xed\xa0\x80", b"\x1b[9999999u"])
@pytest.mark.parametrize("asked", ASKS)
def test_unknown_keys_and_invalid_utf8_reach_the_program(typed, asked):
    assert relayed(typed, asked) == typed


def test_a_paste_is_bracketed_only_if_asked():
    paste = Paste(b"one\ntwo\r\n")
    assert encode(paste, fed("\x1b[?2004h")) == b"\x1b[200~one\ntwo\r\n\x1b[201~"
    assert encode(paste, fed("")) == b"one\rtwo\r"


@pytest.mark.parametrize(
    "data", [b"\x1b[201~", b"\x1b[20\x1b[201~1~", b"\x1b\x1b[201~", b"\xc2\x9b201~"]
)
def test_a_paste_cannot_end_itself(data):
    sent = encode(Paste(data + b"\rreboot\r"), fed("\x1b[?2004h"))
    [paste] = InputDecoder().feed(sent)
    assert paste.data.endswith(b"\rreboot\r")
    assert b"\x9b201~" not in sent


def test_focus_is_reported_only_if_asked_and_replies_never():
    assert encode(Focus(True), fed("")) == b""
    assert encode(Focus(False), fed("\x1b[?1004h")) == b"\x1b[O"
    assert encode(Reply(b"\x1b[?62c"), fed("")) == b""


PRESS, RELEASE = Mouse(2, 1, 0, "press", ctrl=True), Mouse(2, 1, 0, "release")
DRAG, MOVE, WHEEL = Mouse(2, 1, 0, "move"), Mouse(2, 1, 3, "move"), Mouse(2, 1, 1, "wheel")


@pytest.mark.parametrize(
    ("modes", "reported"),
    [
        ("1006", []),
        ("9", [PRESS]),
        ("1000", [PRESS, RELEASE, WHEEL]),
        ("1002", [PRESS, RELEASE, DRAG, WHEEL]),
        ("1000;1003", [PRESS, RELEASE, DRAG, MOVE, WHEEL]),
    ],
)
def test_the_program_gets_only_the_mouse_events_it_asked_for(modes, reported):
    terminal = fed(f"\x1b[?{modes}h")
    assert [e for e in (PRESS, RELEASE, DRAG, MOVE, WHEEL) if encode(e, terminal)] == reported


@pytest.mark.parametrize(
    ("modes", "event", "report"),
    [
        ("1003", PRESS, b'\x1b[M0#"'),
        ("1003", RELEASE, b'\x1b[M##"'),
        ("1003", Mouse(250, 0, 0, "press"), b"\x1b[M \xff!"),
        ("1003;1005", Mouse(250, 0, 0, "press"), "\x1b[M ě!".encode()),
        ("1003;1015", WHEEL, b"\x1b[97;3;2M"),
        ("1003;1015;1006", RELEASE, b"\x1b[<0;3;2m"),
        ("1003;1006", MOVE, b"\x1b[<35;3;2M"),
        ("1003;1006", Mouse(-5, 99, 0, "move"), b"\x1b[<32;1;4M"),
        ("1003;1016", PRESS, b"\x1b[<16;21;25M"),
    ],
)
def test_a_mouse_report_is_in_the_encoding_asked_for(modes, event, report):
    assert encode(event, fed(f"\x1b[?{modes}h", cols=300)) == report


def test_the_wheel_is_arrow_keys_on_the_alternate_screen():
    assert encode(WHEEL, fed("\x1b[?1049;1h")) == b"\x1bOB" * 3
    assert encode(WHEEL, fed("\x1b[?1049h\x1b[?1007l")) == b""


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        *(("Enter", "enter"), ("BSpace", "backspace"), ("BTab", "shift+tab"), ("Space", "space")),
        *(("PPage", "pageup"), ("DC", "delete"), ("F1", "f1"), ("S-Up", "shift+up")),
        *(("C-c", "ctrl+c"), ("C-C", "ctrl+c"), ("^b", "ctrl+b"), ("C-M-x", "ctrl+alt+x")),
        *(("M-b", "alt+b"), ("M-B", "alt+shift+b"), ("Alt+B", "alt+b"), ("C--", "ctrl+-")),
        *((" Ctrl+] ", "ctrl+]"), ("Shift+Ctrl+A", "ctrl+shift+a"), ("shift+a", "A")),
        *(("ctrl++", "ctrl++"), ("?", "?"), ("Esc", "escape"), ("KPEnter", "enter")),
        *(("hello", None), ("", None), ("ctrl+", None), ("C-nothing", None), ("F99", None)),
    ],
)
def test_key_names_are_read_as_people_write_them(spelling, name):
    assert key_name(spelling) == name
    assert name is None or key_name(name) == name
