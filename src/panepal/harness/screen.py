"""Reads a pane's state from its status report, its title and its screen."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum


class PaneState(StrEnum):
    STARTING = "starting"
    READY = "ready"
    BUSY = "busy"
    DIALOG = "dialog"
    UNKNOWN = "unknown"
    EXITED = "exited"


@dataclass(frozen=True)
class ScreenView:
    """A pane at one moment. Rows are joined by line breaks and have no trailing blanks."""

    text: str
    looks: str = ""
    """A letter for each character of `text`: `d` dim, `r` reverse video, else a blank."""
    title: str = ""
    report: str | None = None
    """The state in the program's last status report (OSC 7501)."""
    cursor_row: int | None = None
    """None while the cursor is hidden."""
    report_message: str = ""


@dataclass(frozen=True)
class Rule:
    """Forbids a wake when all its patterns match. No rule can allow one."""

    name: str
    state: PaneState
    patterns: tuple[tuple[str, re.Pattern[str]], ...]
    hold: str | None = None


@dataclass(frozen=True)
class InputBox:
    pattern: re.Pattern[str]
    placeholder: re.Pattern[str] | None = None
    needs_cursor: bool = False
    enter_delay: float = 0.0
    start_delay: float = 0.0
    expects_report: bool = False
    expects_tools: bool = False
    offers_tools_at_once: bool = False
    decoration: str = ""
    """Characters that the harness scatters over its box, and that count as blanks."""
    background_report: re.Pattern[str] | None = None
    """Matches the message of a `working` report that is only about jobs in the background."""


@dataclass(frozen=True)
class Reading:
    state: PaneState
    rule: str
    typed: str | None = None
    """The text in the input box, or None if the box is not on the screen."""
    hold: str | None = None
    error: str | None = None
    """The harness's error message, as captured by a rule's group `error`."""


PLACES = ("title", "screen", "above_box", "below_box", "without_box")
_WORD = re.compile(r"\S+")
_REPORTED = {"working": PaneState.BUSY, "blocked": PaneState.DIALOG}


def read_screen(view: ScreenView, box: InputBox | None, rules: tuple[Rule, ...]) -> Reading:
    view = without_decoration(view, box) if box else view
    found = _find_box(view, box) if box else None
    typed = _typed(view, box, found) if box and found else None
    places = {"title": view.title, "screen": view.text}
    if found:
        places |= {"above_box": view.text[: found.start()], "below_box": view.text[found.end() :]}
    else:
        places["without_box"] = view.text
    matching = [reading for rule in rules if (reading := _apply(rule, places, typed))]
    if view.report in _REPORTED and not _reports_only_background_jobs(view, box):
        matching.insert(0, Reading(_REPORTED[view.report], f"status report: {view.report}", typed))
    if matching:
        return min(matching, key=lambda one: (one.state is not PaneState.DIALOG, not one.error))
    if found:
        return Reading(PaneState.READY, "input box", typed)
    if box is None:
        return Reading(PaneState.UNKNOWN, "this harness has no screen rules")
    return Reading(PaneState.UNKNOWN, "no rule matches, and no input box is on the screen")


def _reports_only_background_jobs(view: ScreenView, box: InputBox | None) -> bool:
    if view.report != "working" or box is None or box.background_report is None:
        return False
    return box.background_report.fullmatch(view.report_message) is not None


def _apply(rule: Rule, places: dict[str, str], typed: str | None) -> Reading | None:
    error = None
    for place, pattern in rule.patterns:
        if not (found := place in places and pattern.search(places[place])):
            return None
        error = error or found.groupdict().get("error")
    words = error and " ".join(re.sub("[\u2500-\u257f]", " ", error).split())
    return Reading(rule.state, rule.name, typed, rule.hold, words)


def without_decoration(view: ScreenView, box: InputBox) -> ScreenView:
    """The screen as the patterns see it."""
    if not any(character in view.text for character in box.decoration):
        return view
    blanked = view.text.translate(dict.fromkeys(map(ord, box.decoration), " "))
    rows = [row.rstrip(" ") for row in blanked.rstrip(" \n").split("\n")]
    looks = [marks[: len(row)] for row, marks in zip(rows, view.looks.split("\n"), strict=False)]
    return replace(view, text="\n".join(rows), looks="\n".join(looks))


def _find_box(view: ScreenView, box: InputBox) -> re.Match[str] | None:
    """The lowest match: anything above it is transcript."""
    matches = list(box.pattern.finditer(view.text))
    if not matches:
        return None
    found = matches[-1]
    start, end = _text_span(view, found)
    first = view.text.count("\n", 0, start)
    last = view.text.count("\n", 0, end)
    if view.cursor_row is None:
        return None if box.needs_cursor else found
    # A cursor that shows elsewhere means that keys go elsewhere, perhaps to a shell.
    return found if first <= view.cursor_row <= last else None


def _text_span(view: ScreenView, found: re.Match[str]) -> tuple[int, int]:
    """The group `more` counts too if the cursor is below `text`, or `text` is blank."""
    start, end = found.span("text")
    is_below = view.cursor_row is not None and view.cursor_row > view.text.count("\n", 0, end)
    if found.groupdict().get("more") and (is_below or not found["text"].strip()):
        end = found.end("more")
    return start, end


def _typed(view: ScreenView, box: InputBox, found: re.Match[str]) -> str:
    """The words in the box, within the columns of the pattern's group `columns` if it has one."""
    left = 0
    right = len(view.text)
    if found.groupdict().get("columns"):
        left = _column(view.text, found.start("columns"))
        right = left + len(found["columns"])
    words: list[str] = []
    looks = ""
    for word in _WORD.finditer(view.text, *_text_span(view, found)):
        row_start = word.start() - _column(view.text, word.start())
        start = max(word.start(), row_start + left)
        end = min(word.end(), row_start + right)
        if start < end:
            words.append(view.text[start:end])
            looks += view.looks[start:end].ljust(end - start)
    typed = " ".join(words)
    # A program that draws its own cursor reverses the first letter of its dim placeholder.
    if re.fullmatch("r?d+", looks) or (box.placeholder and box.placeholder.fullmatch(typed)):
        return ""
    return typed


def _column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1
