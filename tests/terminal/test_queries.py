from dataclasses import replace

import pytest

from panepal.terminal import DEFAULT_PALETTE
from tests.terminal.feeding import fed, lines

LIGHT = replace(DEFAULT_PALETTE, foreground=0x102030, background=0xFFFEFD, cursor=0x0000FF)

ANSWERS = [
    ("\x1b[c", "\x1b[?62;22;52c"),
    ("\x1b[>c", "\x1b[>1;10;0c"),
    ("\x1b[=c", "\x1bP!|00000000\x1b\\"),
    ("\x1b[>0q", "\x1bP>|panepal\x1b\\"),
    ("\x1b[5n", "\x1b[0n"),
    ("\x1b[2;3H\x1b[6n\x1b[?6n", "\x1b[2;3R\x1b[?2;3R"),
    ("\x1b[2;4r\x1b[?6h\x1b[2;1H\x1b[6n", "\x1b[2;1R"),
    ("\x1b[14t\x1b[16t\x1b[18t", "\x1b[4;64;160t\x1b[6;16;8t\x1b[8;4;20t"),
    *((f"\x1b[?{n}$p", f"\x1b[?{n};2$y") for n in (1004, 1016, 1049, 2004, 2026, 2031)),
    *((f"\x1b[?{n}h\x1b[?{n}$p", f"\x1b[?{n};1$y") for n in (1007, 1016, 1049, 2004)),
    ("\x1b[?2027$p\x1b[?9999$p", "\x1b[?2027;3$y\x1b[?9999;0$y"),
    ("\x1b[4h\x1b[4$p\x1b[32$p", "\x1b[4;1$y\x1b[32;0$y"),
    ("\x1b[?u\x1b[>7u\x1b[?u", "\x1b[?0u\x1b[?7u"),
    ("\x1b[>4;2m\x1b[?4m\x1b[>4m\x1b[?4m", "\x1b[>4;2m\x1b[>4;0m"),
    ("\x1b]10;?\a", "\x1b]10;rgb:1010/2020/3030\a"),
    ("\x1b]11;?;?\x1b\\", "\x1b]11;rgb:ffff/fefe/fdfd\x1b\\\x1b]12;rgb:0000/0000/ffff\x1b\\"),
    ("\x1b]4;1;?;196;?;256;?\a", "\x1b]4;1;rgb:cdcd/0000/0000\a\x1b]4;196;rgb:ffff/0000/0000\a"),
    ("\x1b[>4;?m", "\x1b[>4;0m"),
    ("\x1b[?996n", "\x1b[?997;2n"),
    ("\x1b]7501;?\x1b\\\x1b[c", "\x1b]7501;?\x1b\\\x1b[?62;22;52c"),
    ("\x1bP+q436f;7878\x1b\\", "\x1bP1+r436f=323536\x1b\\\x1bP0+r7878\x1b\\"),
    ("\x1b[1;48;2;1;2;3m\x1bP$qm\x1b\\", "\x1bP1$r0;1;48;2;1;2;3m\x1b\\"),
    ("\x1b[4 q\x1bP$q q\x1b\\\x1bP$qr\x1b\\", "\x1bP1$r4 q\x1b\\\x1bP1$r1;4r\x1b\\"),
]


@pytest.mark.parametrize(("query", "answer"), ANSWERS)
def test_a_query_is_answered_once_and_prints_nothing(query, answer):
    terminal = fed(query, palette=LIGHT)
    assert terminal.take_replies() == answer.encode()
    assert terminal.take_replies() == b""
    assert not any(lines(terminal))


@pytest.mark.parametrize(
    "query",
    [
        "\x1b]2;reboot\a\x1b[21t",
        "\x1bP$qreboot\r\x1b\\",
        "\x1bP+qreboot\r\x1b\\",
        "\x1b]4;reboot;?\a",
    ],
)
def test_output_cannot_choose_what_the_program_reads(query):
    assert b"reboot" not in fed(query).take_replies()


def test_a_new_palette_is_reported_only_to_a_program_that_asked():
    asked, silent = fed("\x1b[?2031h"), fed("")
    for palette in (LIGHT, LIGHT, DEFAULT_PALETTE):
        asked.palette = silent.palette = palette
    assert asked.take_replies() == b"\x1b[?997;2n\x1b[?997;1n"
    assert silent.take_replies() == b""


def test_a_new_size_is_reported_to_a_program_that_asked():
    terminal = fed("\x1b[?2048h")
    terminal.resize(10, 5)
    assert terminal.take_replies() == b"\x1b[48;4;20;64;160t\x1b[48;5;10;80;80t"
