"""Screens of the real harnesses. `python -m tests.real_harnesses.record` makes them again."""

import json
from pathlib import Path

from panepal.harness import ScreenView

SCREENS = Path(__file__).with_name("screens")
WIDTHS = (40, 80, 160)


def to_record(view):
    looks = {row: marks.rstrip() for row, marks in enumerate(view.looks.split("\n"))}
    return {
        "title": view.title,
        "report": view.report,
        "cursor_row": view.cursor_row,
        "rows": view.text.split("\n"),
        "looks": {row: marks for row, marks in looks.items() if marks},
    }


def load_screens(name, width):
    screens = json.loads((SCREENS / f"{name}-{width}.json").read_text())["screens"]
    return {label: _to_view(record) for label, record in screens.items()}


def recorded_version(name, width):
    return json.loads((SCREENS / f"{name}-{width}.json").read_text())["harness_version"]


def _to_view(record):
    rows = record["rows"]
    looks = [record["looks"].get(str(n), "").ljust(len(row)) for n, row in enumerate(rows)]
    return ScreenView(
        "\n".join(rows), "\n".join(looks), record["title"], record["report"], record["cursor_row"]
    )
