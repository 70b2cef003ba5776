"""Screens of a harness, each with what it shows, and the check of its rules against them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from panepal.errors import BadInput
from panepal.harness.model import Harness
from panepal.harness.screen import PaneState, Reading, ScreenView, read_screen, without_decoration
from panepal.paths import cannot_read
from panepal.text import decode

VERSION = 1


class Shows(StrEnum):
    EMPTY_BOX = "empty box"
    DRAFT = "draft"
    BUSY = "busy"
    DIALOG = "dialog"
    SHELL_MODE = "shell mode"


_STATES = {
    Shows.EMPTY_BOX: PaneState.READY,
    Shows.DRAFT: PaneState.READY,
    Shows.BUSY: PaneState.BUSY,
    Shows.DIALOG: PaneState.DIALOG,
    Shows.SHELL_MODE: PaneState.BUSY,
}


@dataclass(frozen=True)
class RecordedScreen:
    view: ScreenView
    shows: Shows
    """This comes from what was done to the harness, never from its rules."""
    typed: str | None = None
    """The draft, if all of it is on the screen."""


@dataclass(frozen=True)
class Recording:
    harness_version: str
    screens: Mapping[str, RecordedScreen]

    def encode(self) -> bytes:
        screens = {label: _to_json(screen) for label, screen in self.screens.items()}
        content = {"version": VERSION, "harness_version": self.harness_version, "screens": screens}
        return json.dumps(content, ensure_ascii=False, indent=1).encode(errors="replace") + b"\n"


class Verdict(NamedTuple):
    reading: Reading
    fault: str | None = None
    """What is wrong, and which part of the harness's file to change."""
    is_harmful: bool = False
    """Whether a notice would be typed into this screen. Otherwise mail is only held."""


def judge(harness: Harness, screen: RecordedScreen) -> Verdict:
    reading = read_screen(screen.view, harness.box, harness.rules)
    wanted = _STATES[screen.shows]
    allows_wake = reading.state is PaneState.READY
    if reading.state is not wanted:
        is_harmful = allows_wake and not reading.typed
        return Verdict(reading, _why_not(wanted, reading, harness, screen.view), is_harmful)
    if screen.shows is Shows.EMPTY_BOX and reading.typed:
        fix = "Match it with input.placeholder, or leave it out of the group 'text'."
        return Verdict(reading, f"{reading.typed!r} is mistaken for a draft. {fix}")
    if screen.shows is Shows.DRAFT and not reading.typed:
        fix = "Capture it in the group 'text' of input.box. input.placeholder must not match it."
        return Verdict(reading, f"The draft was not detected. {fix}", is_harmful=True)
    if screen.typed and "".join(screen.typed.split()) != "".join((reading.typed or "").split()):
        fix = "The group 'text' of input.box must capture all of it, and nothing else."
        return Verdict(reading, f"The draft {screen.typed!r} is read as {reading.typed!r}. {fix}")
    return Verdict(reading)


def _why_not(wanted: PaneState, reading: Reading, harness: Harness, view: ScreenView) -> str:
    if reading.state not in (PaneState.READY, PaneState.UNKNOWN):
        fix = "Tighten that rule." if wanted is not PaneState.DIALOG else "Add a 'dialog' rule."
        return f"It is read as {reading.state}, by {reading.rule!r}. {fix}"
    if wanted is not PaneState.READY:
        names = ", ".join(repr(rule.name) for rule in harness.rules if rule.state is wanted)
        tried = f" Tried: {names}." if names else ""
        return f"No '{wanted}' rule matches.{tried} Add one that matches only this screen."
    if harness.box is None:
        return "The file has no input.box. Add a pattern for the box."
    if not harness.box.pattern.search(without_decoration(view, harness.box).text):
        return "input.box matches nothing on this screen. Fix it."
    if view.cursor_row is None:
        return "input.box matches, but the cursor is hidden. Remove input.needs_cursor."
    return (
        f"input.box matches, but the cursor, in row {view.cursor_row + 1}, is outside its 'text'."
    )


def masked(view: ScreenView, folder: str) -> ScreenView:
    """Every letter and digit of that folder's path becomes an x, so that the columns stay."""
    if not (name := Path(folder).name):
        return view
    # A narrow screen may cut the path, so its last part is masked wherever it is one of a path's.
    whole = re.escape(folder)
    last = re.escape(name)
    found = re.compile(rf"{whole}(?!\w)|(?<=/){last}(?!\w)|(?<!\w){last}(?=[/@])")

    def mask(text: str) -> str:
        return found.sub(lambda match: re.sub(r"\w", "x", match[0]), text)

    return replace(
        view,
        text=mask(view.text),
        title=mask(view.title),
        report_message=mask(view.report_message),
    )


def load_recording(path: Path) -> Recording:
    try:
        content = json.loads(decode(path.read_bytes()))
        if content["version"] != VERSION:
            raise BadInput(f"{path} was written by a newer panepal. Upgrade panepal.")
        screens = {label: _from_json(one) for label, one in content["screens"].items()}
        return Recording(str(content["harness_version"]), screens)
    except OSError as error:
        raise cannot_read(path, error) from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        why = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise BadInput(
            f"{path} is not a recording ({why:.80}). Create one with 'panepal harness record'."
        ) from error


def _to_json(screen: RecordedScreen) -> dict[str, object]:
    view = screen.view
    looks = {row: marks.rstrip() for row, marks in enumerate(view.looks.split("\n"))}
    return {
        "shows": screen.shows,
        "typed": screen.typed,
        "title": view.title,
        "report": view.report,
        "report_message": view.report_message,
        "cursor_row": view.cursor_row,
        "rows": view.text.split("\n"),
        "looks": {row: marks for row, marks in looks.items() if marks},
    }


def _from_json(one: dict[str, Any]) -> RecordedScreen:
    rows = one["rows"]
    cursor_row = one["cursor_row"]
    looks = [one["looks"].get(str(n), "").ljust(len(row)) for n, row in enumerate(rows)]
    view = ScreenView(
        "\n".join(rows),
        "\n".join(looks),
        str(one["title"]),
        one["report"] and str(one["report"]),
        None if cursor_row is None else int(cursor_row),
        str(one.get("report_message", "")),
    )
    return RecordedScreen(view, Shows(one["shows"]), one["typed"] and str(one["typed"]))
