"""No output may raise, hang, corrupt the rows or grow without bound."""

import gc
import random
import tracemalloc

import pytest

from panepal.terminal import DEFAULT_PALETTE, Terminal, capture, paint
from panepal.terminal.row import TAIL
from tests.terminal.feeding import fed
from tests.terminal.fidelity.random_output import cut, random_pieces

_NUMBERS = [
    "",
    "0",
    "1",
    "2",
    "3",
    "5",
    "6",
    "7",
    "38",
    "47",
    "1049",
    "65536",
    "9" * 30,
    "9" * 5000,
]
_SCRAPS = [
    *"\x1b\x1b\x1b\a\b\t\n\r\x0e\x0f\x18\x1a\x7f\x9b\x9c[]P_^X\\;:?",
    *"日\u0301\u200d\ufe0f⚠🇯🏽👨\u093e\u200b\u202e\U0010ffff",
    *("\x1b[?7l", "\x1b[?7h", "\x1b[4h", "\x1b[?6h", "\x1b(0", "\x1b7", "\x1b8", "\x1b#8", "\x1bc"),
    *(f"\x1b]{n};" for n in (0, 4, 8, 9, 10, 12, 52, 99, 777, 7501)),
    *("\x1bP+q", "\x1bP$q", ";a:b", "\x1b[?1049h", "\x1b[?47l", "\x1b[?1049l"),
]


def hostile_output(seed):
    rng = random.Random(seed)

    def csi():
        numbers = rng.choice(";;;:").join(rng.choices(_NUMBERS, k=rng.choice((0, 1, 1, 2, 6))))
        prefix, middle = rng.choice(["", "", "", *"?><="]), rng.choice(["", "", "", *" $!\n"])
        return f"\x1b[{prefix}{numbers}{middle}{chr(rng.randrange(0x40, 0x7F))}".encode()

    pieces = random_pieces(seed, 60) + [csi() for _ in range(60)]
    pieces += [scrap.encode() for scrap in rng.choices(_SCRAPS, k=100)]
    pieces += [rng.randbytes(3) for _ in range(5)]
    rng.shuffle(pieces)
    return b"".join(pieces)


def screen_rows(terminal):
    return [terminal.runs(terminal.top + y) for y in range(terminal.rows)]


def check_rows(terminal):
    x, y, *_ = terminal.cursor_state
    assert 0 <= x < terminal.cols
    assert 0 <= y < terminal.rows
    for line in range(terminal.first_line, terminal.top + terminal.rows):
        row = terminal.row(line)
        assert len(row.text) == (row.ends[-1] if row.ends else 0) <= terminal.cols
        assert row.ends == sorted(set(row.ends) - {0})
        assert not row.text.startswith(TAIL)
        assert TAIL * 2 not in row.text
        assert all(row.text[x] != TAIL for x in row.marks or ())
        assert sum(run.cells for run in terminal.runs(line)) == terminal.cols
        assert "\n" not in paint(terminal, line, DEFAULT_PALETTE, (1, 3))


def test_hostile_output_and_resizes_leave_the_rows_sound():
    for seed in range(120):
        rng = random.Random(seed)
        terminal = Terminal(rng.choice((1, 3, 20)), rng.choice((1, 2, 8)), scrollback=seed % 30)
        for piece in cut(hostile_output(seed), seed):
            terminal.feed(piece)
            if rng.random() < 0.3:
                terminal.resize(rng.randrange(25), rng.randrange(10))
            check_rows(terminal)


def test_where_output_is_cut_changes_nothing():
    def outcome(pieces):
        terminal = Terminal(20, 8)
        for piece in pieces:
            terminal.feed(piece)
        return (
            capture(terminal, ansi=True, history=True),
            *(terminal.cursor_state, terminal.title, terminal.modes),
            *(terminal.take_replies(), terminal.take_events()),
        )

    for seed in range(300):
        output = hostile_output(seed)
        assert outcome(cut(output, seed)) == outcome([output]), seed


def test_every_row_that_changes_is_dirty():
    for seed in range(60):
        terminal = Terminal(20, 8)
        before = screen_rows(terminal)
        for piece in random_pieces(seed) + list(cut(hostile_output(seed), seed)):
            terminal.take_dirty()
            terminal.feed(piece)
            after = screen_rows(terminal)
            assert {y for y in range(8) if before[y] != after[y]} <= terminal.take_dirty(), piece
            before = after


@pytest.mark.parametrize("final", "@ABCDEFGHILMPSTXZ`abder")
def test_a_huge_count_does_no_more_than_a_screenful_of_work(final):
    assert fed(f"x\x1b[{'9' * 200}{final}").top <= 4


@pytest.mark.parametrize(
    "opening", ["\x1b]0;", "\x1b]52;c;", "\x1bP+q", "\x1b_G", "\x1b[", "\x1b("]
)
def test_an_endless_sequence_is_dropped_and_the_terminal_recovers(opening):
    filler = b" " if opening == "\x1b(" else b"1"
    terminal = fed(opening)
    tracemalloc.start()
    for _ in range(200):
        terminal.feed(filler * 65536)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    terminal.feed(b"\x1b\\ok")
    assert peak < 6e6
    assert (terminal.line_text(0), terminal.title, terminal.take_events()) == ("ok", "", [])


@pytest.mark.parametrize(
    "flood",
    [
        "line {}\r\n",
        "never ends {} ",
        "\x1b[5S",
        "\u0301\u0302",
        "\x1b7\x1b[22t\x1b[>1u\x1b[?{}h",
        "\x1b]9;notice {}\a\a",
        "\x1b]8;;https://example.com/{}/" + "a" * 200 + "\ax",
        "\x1b]11;?;?\a" * 4,
    ],
    ids=lambda flood: ascii(flood[:16]),
)
def test_memory_levels_off_under_a_flood(flood):
    terminal = fed("a", scrollback=500)
    sizes = []
    for start in range(0, 20_000, 5000):
        terminal.feed("".join(flood.format(n) for n in range(start, start + 5000)).encode())
        sizes.append(size_of(terminal))
    assert sizes[-1] < sizes[1] * 1.2 + 20_000


def size_of(root):
    seen, waiting, total = set(), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not callable(item):
            seen.add(id(item))
            total += item.__sizeof__()
            waiting += gc.get_referents(item)
    return total
