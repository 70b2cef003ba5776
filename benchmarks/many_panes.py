"""Twenty panes in the list layout: echo and moving while five print, and the cost at rest."""

import json
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

import psutil

from benchmarks.window import (
    IDLE_SECONDS,
    KEYS,
    Outer,
    Panepal,
    Tmux,
    print_figures,
    session,
    time_keys,
)

PANES, PRINTING, MOVES = 20, 5, 100
_LINE = "'\\033[32m%06d\\033[0m \\033[1;34mINFO\\033[0m worker %060d\\n' $i $i"
# Each quiet pane has a full screen and some scrollback. Its last word shows in no other place.
QUIET = (
    f"stty -icanon -echo; i=0; while [ $i -lt 1000 ]; do i=$((i+1)); printf {_LINE}; done; "
    'echo "Ready in ${PANEPAL_NAME}."; exec cat'
)
PRINTERS = {
    "200 lines a second": (
        "exec python3 -uc 'import time\nfor n in range(10**9): "
        'print(f"\\033[32m{n:06}\\033[0m worker {n:060}"); time.sleep(0.005)\''
    ),
    "`yes`": "exec yes",
}


class ManyPanes(Panepal):
    def __init__(self, folder, printer):
        super().__init__(folder)
        for name, script in (("quiet", QUIET), ("printer", printer)):
            command = json.dumps(["sh", "-c", script])
            (folder / f"harnesses/{name}.toml").write_text(f"command = {command}")


class ManyWindows(Tmux):
    """As in the list layout, one pane is in view."""

    def __init__(self, folder, printer):
        super().__init__(folder)
        self._scripts = {"quiet": QUIET, "printer": printer}

    def start(self, programs):
        first, *others = (f"exec sh -c {shlex.quote(self._scripts[name])}" for name in programs)
        subprocess.run([*self._tmux, "new", "-d", first], env=self.env, check=True)
        for one in others:
            subprocess.run([*self._tmux, "new-window", "-d", one], env=self.env, check=True)
        return Outer([*self._tmux, "attach"], self.env)


def time_moves(outer):
    """Down and up the quiet panes, until the last line of each has reached the terminal."""
    names = ["quiet", *(f"quiet-{number}" for number in range(2, PANES - PRINTING + 1))]
    outer.type("\x1dG")
    outer.read_for(1)
    times, at, step = [], 0, 1
    for _ in range(MOVES):
        step = step if 0 <= at + step < len(names) else -step
        at += step
        times.append(outer.round_trip("j" if step > 0 else "k", f"Ready in {names[at]}."))
        outer.read_for(0.25)
    return times


def while_printing(kind, printer):
    programs = ["quiet"] * (PANES - PRINTING) + ["printer"] * PRINTING
    with tempfile.TemporaryDirectory() as folder:
        multiplexer = kind(Path(folder), printer)
        with session(multiplexer, programs, "Ready") as outer:
            outer.read_for(5)
            echo = statistics.median(time_keys(outer, KEYS // 2))
            if kind is ManyWindows:
                return echo, []
            outer.type("Ready in quiet.")  # The keys have scrolled it away.
            return echo, time_moves(outer)


def at_rest():
    with tempfile.TemporaryDirectory() as folder:
        panepal = ManyPanes(Path(folder), "")
        with session(panepal, ["quiet"] * PANES, "Ready") as outer:
            outer.read_for(8)
            host = psutil.Process(panepal.server_pid())
            before = sum(host.cpu_times()[:2])
            outer.read_for(IDLE_SECONDS)
            used = sum(host.cpu_times()[:2]) - before
            return 100 * used / IDLE_SECONDS, host.memory_info().rss / 1e6


def main():
    figures = []
    for name, printer in PRINTERS.items():
        of_tmux, _ = while_printing(ManyWindows, printer)
        echo, moves = while_printing(ManyPanes, printer)
        print(f"tmux's echo beside {name}, median: {of_tmux:.3g} ms")
        figures += [
            (f"Key to echo beside {name}, median", echo, "ms", round(of_tmux + 3, 2)),
            (f"Move to pane beside {name}, median", statistics.median(moves), "ms", 50),
            (f"Move to pane beside {name}, p95", statistics.quantiles(moves, n=20)[18], "ms", 50),
        ]
    share, megabytes = at_rest()
    print_figures(*figures, ("Idle", share, "% of a core", 1), ("Memory", megabytes, "MB", 150))


if __name__ == "__main__":
    main()
