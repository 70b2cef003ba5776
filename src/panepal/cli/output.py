"""Data goes to stdout and all else to stderr."""

import json
import sys
from collections.abc import Sequence

from panepal.text import one_line


def print_json(data: object) -> None:
    # ASCII escapes keep control and direction characters from acting on the terminal.
    print(json.dumps(data))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[one_line(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def warn(message: str) -> None:
    print(f"panepal: {one_line(message)}", file=sys.stderr)
