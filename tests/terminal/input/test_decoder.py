import random

import pytest

from panepal.terminal import Focus, InputDecoder, Key, Mouse, Paste, Reply

# Each key as legacy terminals, modifyOtherKeys and the kitty protocol send it.
SPELLINGS = {
    "a": ["a", "\x1b[97u", "\x1b[97;129u", "\x1b[97;1:2;97u"],
    "A": ["A", "\x1b[27;2;65~", "\x1b[97;2u", "\x1b[97:65;2;65u", "\x1b[65;2u"],
    "?": ["?", "\x1b[27;2;63~", "\x1b[47:63;2u", "\x1b[223:63:45;2u", "\x1b[63;2u"],
    "[": ["[", "\x1b[91u"],
    "é": ["é", "\x1b[233u", "\x1b[0;;233u"],
    "1": ["1", "\x1bOq", "\x1b[57400;129u"],
    "space": [" ", "\x1b[32u"],
    "enter": ["\r", "\x1bOM", "\x1b[13u", "\x1b[57414u"],
    "escape": ["\x1b", "\x1b[27u", "\x1b[27;65u"],
    "tab": ["\t", "\x1b[9u"],
    "backspace": ["\x7f", "\x1b[127u"],
    "ctrl+]": ["\x1d", "\x1b[27;5;93~", "\x1b[93;5u", "\x1b[93;197u", "\x1b[1098::93;5u"],
    "ctrl+c": ["\x03", "\x1b[27;5;99~", "\x1b[99;5u", "\x1b[1089::99;5u"],
    "ctrl+space": ["\0", "\x1b[27;5;32~", "\x1b[32;5u"],
    "ctrl+_": ["\x1f", "\x1b[27;6;95~", "\x1b[45:95;6u"],
    "ctrl++": ["\x1b[27;5;43~", "\x1b[27;6;43~", "\x1b[43;5u", "\x1b[61:43;6u"],
    "ctrl+shift+a": ["\x1b[27;6;65~", "\x1b[27;6;97~", "\x1b[97:65;6u"],
    "ctrl+alt+a": ["\x1b\x01", "\x1b[97;7u"],
    "alt+b": ["\x1bb", "\x1b[27;3;98~", "\x1b[98;3u"],
    "alt+shift+b": ["\x1bB", "\x1b[27;4;66~", "\x1b[98:66;4u"],
    "alt+é": ["\x1bé", "\x1b[233;3u"],
    "alt+enter": ["\x1b\r", "\x1b[13;3u"],
    "alt+backspace": ["\x1b\x7f", "\x1b[27;3;127~", "\x1b[27;3;8~", "\x1b[127;3u"],
    "shift+enter": ["\x1b[27;2;13~", "\x1b[13;2u"],
    "shift+tab": ["\x1b[Z", "\x1b[27;2;9~", "\x1b[9;2u"],
    "up": ["\x1b[A", "\x1bOA", "\x1b[1;129A", "\x1b[1;1:1A", "\x1b[57419u"],
    "alt+up": ["\x1b[1;3A", "\x1b\x1b[A"],
    "ctrl+left": ["\x1b[1;5D", "\x1bOd", "\x1bO5D"],
    "home": ["\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~"],
    "pageup": ["\x1b[5~"],
    "ctrl+delete": ["\x1b[3;5~", "\x1b[3^"],
    "f1": ["\x1bOP", "\x1b[P", "\x1b[11~", "\x1b[[A"],
    "shift+f3": ["\x1b[1;2R", "\x1b[13;2~"],
    "f5": ["\x1b[15~"],
    "f13": ["\x1b[25~", "\x1b[57376u"],
}
OTHERS = {
    b"\x1b[<0;3;4M": Mouse(2, 3, 0, "press"),
    b"\x1b[<18;300;4m": Mouse(299, 3, 2, "release", ctrl=True),
    b"\x1b[<35;1;1M": Mouse(0, 0, 3, "move"),
    b"\x1b[<44;1;1M": Mouse(0, 0, 0, "move", shift=True, alt=True),
    b"\x1b[<65;1;1M": Mouse(0, 0, 1, "wheel"),
    b"\x1b[<129;1;1M": Mouse(0, 0, 9, "press"),
    b"\x1b[M \xff\x22": Mouse(222, 1, 0, "press"),
    b"\x1b[M#!!": Mouse(0, 0, 3, "release"),
    b"\x1b[96;2;3M": Mouse(1, 2, 0, "wheel"),
    b"\x1b[I": Focus(True),
    b"\x1b[O": Focus(False),
    b"\x1b[200~a\x1b[A\r\xff\x1b[201~": Paste(b"a\x1b[A\r\xff"),
    **{
        raw: Reply(raw)
        for raw in (
            *(b"\x1b[?62;22c", b"\x1b[?5u", b"\x1b[?2026;2$y", b"\x1b[12;40R", b"\x1b[?997;1n"),
            *(b"\x1b]11;rgb:0/0/0\a", b"\x1b]10;rgb:0/0/0\x1b\\", b"\x1bP>|name\x1b\\"),
            *(b"\x1b_Gi=1;OK\x1b\\", b"\x1b[48;50;200;0;0t"),
        )
    },
}
KEYS = [(name, raw.encode()) for name, raws in SPELLINGS.items() for raw in raws]


def names(events):
    return [event.name for event in events]


@pytest.mark.parametrize(("name", "raw"), KEYS)
def test_a_key_has_one_name_in_every_protocol(name, raw):
    [key] = InputDecoder().feed(raw)
    assert (key.name, key.raw) == (name, raw)
    assert key.text == (name if len(name) == 1 else " " if name == "space" else None)


@pytest.mark.parametrize(("raw", "event"), OTHERS.items())
def test_mouse_focus_pastes_and_replies_are_not_keys(raw, event):
    [decoded] = InputDecoder().feed(raw)
    assert (decoded, decoded.raw) == (event, raw)


def test_a_sequence_may_be_cut_anywhere_but_right_after_its_opening_escape():
    for raw in [raw for _, raw in KEYS] + list(OTHERS):
        whole = InputDecoder().feed(raw)
        for at in range(len(raw) - len(raw.lstrip(b"\x1b")) + 1, len(raw)):
            decoder = InputDecoder()
            assert (decoder.feed(raw[:at]), decoder.pending) == ([], True), raw[:at]
            assert (decoder.feed(raw[at:]), decoder.pending) == (whole, False)


def test_a_lone_escape_is_passed_on_at_once():
    decoder = InputDecoder()
    assert names(decoder.feed(b"a\x1b\x1b")) == ["a", "escape", "escape"]
    assert not decoder.pending


def test_a_burst_of_mouse_reports_cut_after_an_escape_types_nothing():
    decoder, move = InputDecoder(), Mouse(0, 0, 3, "move")
    assert decoder.feed(b"\x1b[<35;1;1M\x1b") + decoder.feed(b"[<35;1;1M") == [move, move]
    assert decoder.feed(b"\x1b[<35;1;1M\x1b") + decoder.flush() == [move, Key("escape")]


def test_escape_before_a_mouse_report_or_a_paste_is_still_escape():
    events = InputDecoder().feed(b"\x1b\x1b[<0;1;1M\x1b\x1b[200~x\x1b[201~")
    assert events == [Key("escape"), Mouse(0, 0, 0, "press"), Key("escape"), Paste(b"x")]


@pytest.mark.parametrize(
    ("raw", "keys"),
    [(b"\x1b[", ["alt+["]), (b"\x1bO", ["alt+shift+o"]), (b"\x1b]1", ["alt+]", "1"])],
)
def test_what_only_looked_like_a_sequence_becomes_keys_at_a_flush(raw, keys):
    decoder = InputDecoder()
    assert decoder.feed(raw) == []
    assert names(decoder.flush()) == keys
    assert not decoder.pending


def test_a_slow_paste_of_2000_lines_is_one_paste():
    text = b"a line of text\r" * 2000
    decoder, events = InputDecoder(), []
    raw = b"\x1b[200~" + text + b"\x1b[201~"
    for at in range(0, len(raw), 7):
        events += decoder.feed(raw[at : at + 7]) + decoder.flush()
    assert events == [Paste(text)]


def test_a_paste_that_never_ends_can_be_forced_out():
    decoder = InputDecoder()
    decoder.feed(b"\x1b[200~half")
    assert decoder.flush(force=True) == [Paste(b"half")]
    assert names(decoder.feed(b"x")) == ["x"]


def test_releases_and_modifier_keys_are_marked():
    release, shift = InputDecoder().feed(b"\x1b[97;1:3u\x1b[57441;2u")
    assert (release.name, release.released, release.text) == ("a", True, None)
    assert shift.is_modifier
    assert not release.is_modifier


def test_no_byte_of_any_input_is_lost():
    scraps = [
        *(bytes([b]) for b in b"\x1b\x1b\x1b[[O]P;;:<0129~uM\\\xc3\xf0\x80"),
        b"\x1b[",
        *OTHERS,
    ]
    for seed in range(1000):
        rng = random.Random(seed)
        reads = [b"".join(rng.choices(scraps, k=8)) + rng.randbytes(seed % 2) for _ in range(4)]
        decoder = InputDecoder()
        events = [event for read in reads for event in decoder.feed(read)] + decoder.flush()
        assert b"".join(event.raw for event in events) == b"".join(reads)
