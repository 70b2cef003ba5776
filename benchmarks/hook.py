"""The whole `panepal hook` process with 1,000 unread messages, beside a bare Python."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.channel import Channel
from tests.support.command import PANEPAL

UNREAD = 1000
RUNS = 100
TARGET_MS = 100


def milliseconds(argv):
    start = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


def main():
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as home:
        channel = Channel(Path(home), "bench")
        for number in range(UNREAD):
            channel.send("bob", f"Message {number}. " * 30, to="ada", force=True)
        hook = [PANEPAL, "hook", "--home", home, "--channel", "bench", "--as", "ada"]
        assert f"{UNREAD:,} unread" in subprocess.check_output(hook, text=True)
        pairs = [
            (milliseconds(hook), milliseconds([sys.executable, "-c", ""])) for _ in range(RUNS)
        ]
    ours, bare = zip(*pairs, strict=True)
    print("| Measure | Result | Comparison | Target | |\n|---|---|---|---|---|")
    print(
        f"| `panepal hook`, {UNREAD:,} unread, whole process "
        f"| p95 {p95(ours):.0f} ms, median {statistics.median(ours):.0f} ms "
        f"| bare Python: p95 {p95(bare):.0f} ms | p95 under {TARGET_MS} ms "
        f"| {'met' if p95(ours) < TARGET_MS else 'missed'} |"
    )


if __name__ == "__main__":
    main()
