"""Copies from a terminal what the screen rules read."""

from base64 import b64decode

from panepal.harness import ScreenView
from panepal.terminal import DIM, REVERSE, Terminal


def view_of(terminal: Terminal, *, with_screen: bool = True) -> ScreenView:
    rows: list[str] = []
    looks: list[str] = []
    for line in range(terminal.top, terminal.top + terminal.rows) if with_screen else ():
        runs = terminal.runs(line)
        row = "".join(run.text for run in runs).replace("\xa0", " ").rstrip(" ")
        rows.append(row)
        looks.append("".join(_look(run.style.flags) * len(run.text) for run in runs)[: len(row)])
    while rows and not rows[-1]:
        del rows[-1], looks[-1]
    cursor = terminal.cursor_state
    return ScreenView(
        text="\n".join(rows),
        looks="\n".join(looks),
        title=terminal.title,
        report=(terminal.report or {}).get("state"),
        cursor_row=cursor.y if cursor.visible else None,
        report_message=_report_message(terminal),
    )


def reported_error(terminal: Terminal) -> str | None:
    """The message of a status report that says that the turn has failed, which may be empty."""
    if (terminal.report or {}).get("state") != "error":
        return None
    return _report_message(terminal)


def _report_message(terminal: Terminal) -> str:
    report = terminal.report or {}
    try:
        return b64decode(report.get("msg", "") + "==").decode(errors="replace")
    except ValueError:
        return ""


def _look(flags: int) -> str:
    return "r" if flags & REVERSE else "d" if flags & DIM else " "
