"""
Seeded random output, from the sequences that full-screen programs use.

xterm.js can only decide a case in which it has no quirk of its own, so the output steers round
those. `corners.py` has each of them alone, where tmux decides.
"""

import random

COLS, ROWS = 20, 8

_WORDS = ["a", "ok", "word ", "  ", "two words", "a line that is longer than the row", "│─┐", "éß"]
_WIDE = ["日", "本語", "한글 ", "😀", "e\u0301", "ｗide"]
_CONTROLS = [
    "\r",
    "\n",
    "\r\n",
    "\r\n",
    "\b",
    "\t",
    "\a",
    "\0",
    "\v",
    "\f",
    "one\r\ntwo\r\n\r\n3\r\n",
]
_ESCAPES = ["D", "E", "M", "H", "=", ">", "(B"]
_SILENT = [
    *("[<u", "[>4;2m", "[>1u", "[?u", "[>q", "[c", "[6n", "[2 q", "[?2026$p", "[?2004h", "[99z"),
    *("]0;title\a", "]11;?\x1b\\", "]777;x\x1b\\", "_Gi=1,a=q;AAAA\x1b\\", "P+q544e\x1b\\"),
    *("^private\x1b\\", "[3\x18", "[1;2\x1b[m"),
]
_MODES = ["?25h", "?25l", "4h", "4l", "4l", "r\x1b[?1049h\x1b[r", "r\x1b[?1049h\x1b[r\x1b[?1049l"]
_ATTRIBUTES = [0, 0, 0, 1, 2, 3, 4, 5, 7, 8, 9, 21, 22, 23, 24, 25, 27, 28, 29, 39, 49, 53, 55]


def random_pieces(seed, count=40):
    rng = random.Random(seed)
    return [_piece(rng).encode() for _ in range(count)]


def cut(data, seed):
    """Cut `data` at random places, also inside sequences and characters."""
    rng = random.Random(seed)
    at = 0
    while at < len(data):
        size = rng.choice((1, 1, 2, 3, 7, 30, 200, 4096))
        yield data[at : at + size]
        at += size


def _piece(rng):
    pick = rng.choice

    def count():
        return pick(("", 0, 1, 1, 2, 3, 5, ROWS, COLS, 99))

    makers = {
        lambda: pick(_WORDS): 24,
        lambda: f"\x1b[{rng.randint(1, COLS - 6)}G{pick(_WIDE)}": 4,
        lambda: f"\x1b[m{pick(_WIDE)}": 2,
        lambda: f"\x1b[?7l{pick(_WORDS)}\x1b[?7h\r": 1,
        lambda: f"\x1b[?6h\x1b[{count()};{count()}H{pick(_WORDS)}\x1b[?6l": 1,
        lambda: f"\x1b7\x1b[{count()}H\x1b[{_sgr(rng)}mok\x1b8": 1,
        lambda: pick(_CONTROLS): 14,
        lambda: f"\x1b[{';'.join(_sgr(rng) for _ in range(rng.randint(1, 3)))}m": 12,
        lambda: f"\x1b[{rng.randint(0, ROWS + 1)};{rng.randint(0, COLS + 1)}{pick('Hf')}": 8,
        lambda: f"\x1b[{count()}{pick('ABCDEFGd`')}": 8,
        lambda: f"\x1b[{count()}{pick('@PXLM')}": 7,
        lambda: pick((f"\x1b[2;7r\x1b[{count()}S", f"\x1b[49m\x1b[{count()}T")): 1,
        lambda: f"\x1b[{pick(('', 0, 1, 2))}K": 4,
        # xterm.js 6.0 throws at ED 1 in the screen's last cell.
        lambda: pick(("\x1b[J", "\x1b[0J", "\x1b[2D\x1b[1J", "\x1b[2J")): 1,
        lambda: "\x1b" + pick(_ESCAPES): 4,
        lambda: "\x1b" + pick(_SILENT): 4,
        lambda: "\x1b[" + pick(_MODES): 4,
        lambda: pick(("\x1b[r", f"\x1b[{rng.randint(1, 4)};{rng.randint(3, ROWS + 1)}r")): 2,
        lambda: pick(
            ("\x1b[g", "\x1b[3g", "\x1b[3J", "\rx\x1b[4b", "\x1b[2\nC", "\x1b[D\x1b[2Z")
        ): 1,
    }
    return rng.choices(list(makers), list(makers.values()))[0]()


def _sgr(rng):
    side, byte = rng.choice((38, 48)), lambda: rng.randrange(256)
    return rng.choice(
        [
            *(str(rng.choice(_ATTRIBUTES)) for _ in range(5)),
            str(rng.choice((30, 40, 90, 100)) + rng.randrange(8)),
            f"{side};5;{byte()}",
            f"{side};2;{byte()};{byte()};{byte()}",
            rng.choice(
                (f"{side}:5:{byte()}", f"{side}:2::{byte()}:{byte()}:{byte()}", "4:3", "4:0")
            ),
        ]
    )
