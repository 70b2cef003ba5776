"""Parsing speed beside stock pyte, and the cost of a full scrollback. Times are CPU times."""

import gc
import random
import time
import tracemalloc

import pyte

from panepal.terminal import DEFAULT_PALETTE, Position, Terminal, find, paint, parser
from tests.terminal.fidelity import fixtures

COLS, ROWS = 200, 50
READ_SIZE = 4096
ROUNDS = 5
SCROLLBACK = 10_000

_WORDS = [
    "request",
    "served",
    "from",
    "cache",
    "in",
    "ms",
    "worker",
    "src/app/main.py",
    "ok",
    "200",
]
_COLORS = ["1;31", "32", "33", "2", "38;5;208", "38;2;120;160;255", "1;38;2;250;200;90;48;5;236"]


def log(lines, colored):
    """Lines of 40 to 160 columns. If coloured, the time and every fourth word has a colour."""
    rng = random.Random(1)

    def line(number):
        words = [f"12:{number // 60 % 60:02}:{number % 60:02}.{rng.randrange(1000):03}"]
        words += rng.choices(_WORDS, k=rng.randint(5, 24))
        if colored:
            words[::4] = [f"\x1b[{rng.choice(_COLORS)}m{word}\x1b[0m" for word in words[::4]]
        return " ".join(words) + "\r\n"

    return "".join(map(line, range(lines))).encode()


def full_rows(lines):
    """Rows of 200 columns, with a new colour every ten."""
    rng = random.Random(2)
    return "".join(
        "".join(f"\x1b[{rng.choice(_COLORS)}m{rng.getrandbits(36):09x} \x1b[0m" for _ in range(20))
        + "\r\n"
        for _ in range(lines)
    ).encode()


def seconds(work, *args):
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def feed_all(feed, data):
    for at in range(0, len(data), READ_SIZE):
        feed(data[at : at + READ_SIZE])


def feed_ours(data):
    parser.learned.clear()  # No round gains from the one before.
    feed_all(Terminal(COLS, ROWS).feed, data)


class _StockScreen(pyte.Screen):
    """Stock pyte raises at a private SGR sequence that a harness sends, so it skips it here."""

    def select_graphic_rendition(self, *attrs, private=False):
        if not private:
            super().select_graphic_rendition(*attrs)


def feed_stock(data, screen=pyte.Screen):
    feed_all(pyte.ByteStream(screen(COLS, ROWS)).feed, data)


def speed(name, data, target, screen=pyte.Screen):
    rounds = [(seconds(feed_ours, data), seconds(feed_stock, data, screen)) for _ in range(ROUNDS)]
    ours, stock = (len(data) / 1e6 / min(times) for times in zip(*rounds, strict=True))
    result = f"{ours:.1f} MB/s, {ours / stock:.1f}× stock pyte"
    return f"Parsing {name}", result, f"{stock:.2f} MB/s", f"{target}×", ours >= target * stock


def scrollback():
    data = full_rows(SCROLLBACK + 1000)
    gc.collect()
    tracemalloc.start()
    terminal = Terminal(COLS, ROWS)
    feed_all(terminal.feed, data)
    megabytes = 4 * tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    yield "Four full, coloured scrollbacks", f"{megabytes:.1f} MB", "", "35 MB", megabytes < 35

    def paint_screen():
        for y in range(ROWS):
            paint(terminal, terminal.top + y, DEFAULT_PALETTE)

    for name, milliseconds, target in (
        ("Painting a coloured screen", min(seconds(paint_screen) for _ in range(ROUNDS)), 3),
        ("Searching a full scrollback", seconds(find, terminal, "absent", Position(0, 0)), 100),
        (
            "Slowest resize with a full scrollback",
            max(seconds(terminal.resize, cols, ROWS) for cols in (120, 80, 160, COLS)),
            25,
        ),
    ):
        milliseconds *= 1000
        yield name, f"{milliseconds:.1f} ms", "", f"{target} ms", milliseconds < target


def measures():
    yield speed("plain logs", log(4000, colored=False), 12)
    yield speed("coloured logs", log(4000, colored=True), 6)
    yield speed("the output of `yes`", b"y\r\n" * 30_000, 12)
    for name in fixtures.HARNESSES:
        yield speed(f"recorded {name}", fixtures.load_recording(name).output, 6, _StockScreen)
    yield from scrollback()


def main():
    print("| Measure | Result | Comparison | Target | |\n|---|---|---|---|---|")
    for *cells, met in measures():
        print("|", " | ".join([*cells, "met" if met else "missed"]), "|", flush=True)


if __name__ == "__main__":
    main()
