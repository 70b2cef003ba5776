"""Tries a harness's rules on its recorded screens."""

from pathlib import Path

from panepal.cli.output import print_json, warn
from panepal.errors import NotFound
from panepal.harness import Harness, ScreenView
from panepal.harness.recording import Shows, Verdict, judge, load_recording
from panepal.text import one_line, visible


def check(harness: Harness, path: Path, as_json: bool) -> int:
    if not path.exists():
        raise NotFound(f"{path} does not exist. Run 'panepal harness record {harness.name}'.")
    screens = load_recording(path).screens
    verdicts = {label: judge(harness, screen) for label, screen in screens.items()}
    if as_json:
        print_json([_to_json(label, verdict) for label, verdict in verdicts.items()])
    else:
        for label, verdict in verdicts.items():
            print(_line(label, verdict))
            if verdict.fault:
                print(f"{numbered(screens[label].view)}\n")
    shown = {screen.shows for screen in screens.values()}
    if missing := [shows for shows in Shows if shows not in shown]:
        warn(f"Not recorded, so not checked: {', '.join(missing)}.")
    if faults := sum(verdict.fault is not None for verdict in verdicts.values()):
        warn(f"{faults} of {len(verdicts)} screens were misread. The rules are in {harness.path}.")
    return 1 if faults else 0


def numbered(view: ScreenView) -> str:
    """The screen as the patterns see it, with its title, status report and cursor."""
    rows = [
        f"  {number + 1:>3}{'>' if number == view.cursor_row else ' '}|{visible(row)}"
        for number, row in enumerate(view.text.split("\n"))
    ]
    cursor = "hidden" if view.cursor_row is None else f"in row {view.cursor_row + 1}"
    facts = f"title {view.title!r}, status report {view.report or 'none'}, cursor {cursor}"
    return "\n".join([f"       {one_line(facts)}", *rows])


def _line(label: str, verdict: Verdict) -> str:
    if not verdict.fault:
        return one_line(f"ok     {label}: by {verdict.reading.rule!r}")
    harm = " A notice would be typed into this screen." if verdict.is_harmful else ""
    return one_line(f"FAILED {label}: {verdict.fault}{harm}")


def _to_json(label: str, verdict: Verdict) -> dict[str, object]:
    reading = verdict.reading
    return {
        "screen": label,
        "ok": verdict.fault is None,
        "state": reading.state,
        "rule": reading.rule,
        "box": reading.typed,
        "fault": verdict.fault,
        "harmful": verdict.is_harmful,
    }
