from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from panepal.harness import ScreenView, find_harness, read_screen
from panepal.wake.notice import same_text
from tests.harness.recorded import WIDTHS, load_screens, recorded_version
from tests.real_harnesses.install import OLDER, PINS

HARNESSES = ("claude", "codex", "gemini", "opencode", "vibe")
NOTICE = "panepal: mail from bob. Call the panepal tool check_messages."
EMPTY = ("ready", "")
EXPECTED = {
    "first screen": EMPTY,
    "without the focus": EMPTY,
    "after a turn": EMPTY,
    "after a refusal": EMPTY,
    "look-alikes in the transcript": EMPTY,
    "one letter": ("ready", "f"),
    "one letter, under the cursor": ("ready", "f"),
    "draft": ("ready", "fix the par"),
    "notice in the box": ("ready", NOTICE),
    "draft with blank lines": ("ready", ...),
    "draft below the cursor": ("ready", "two"),
    "long paste": ("ready", ...),
    "busy": ("busy", None),
    "shell mode": ("busy", None),
    "list of agents": ("busy", None),
    "model menu": ("dialog", None),
    "permission dialog": ("dialog", None),
    "trust prompt": ("dialog", None),
}
SIGNALS = {
    "all signals": lambda view: view,
    "no status report": lambda view: replace(view, report=None),
    "the screen alone": lambda view: replace(view, report=None, title=""),
}
SCREENS = {
    (name, width, label): view
    for name in HARNESSES
    for width in (*WIDTHS, *(["older"] if name in OLDER else []))
    for label, view in load_screens(name, width).items()
}


@cache
def harness(name):
    return find_harness(Path("/nonexistent"), name)


def read(name, view):
    return read_screen(view, harness(name).box, harness(name).rules)


@pytest.mark.parametrize("name", HARNESSES)
def test_the_version_called_tested_is_the_one_that_is_installed_and_recorded(name):
    versions = {PINS[name].version, *(recorded_version(name, width) for width in WIDTHS)}
    assert versions == {harness(name).tested_version}


@pytest.mark.parametrize(("name", "width", "label"), SCREENS)
def test_a_recorded_screen_is_read_rightly(name, width, label):
    state, typed = EXPECTED[label]
    for signals, strip in SIGNALS.items():
        if (name, width, signals) == ("codex", "older", "the screen alone"):
            continue  # While it streams an answer, only its title says so.
        view = strip(SCREENS[name, width, label])
        reading = read(name, view)
        context = f"with {signals}: {reading}\n{view.text}"
        assert reading.state == state, context
        if typed is ...:
            assert reading.typed, context
        elif typed is not None:
            assert same_text(reading.typed, typed), context


@pytest.mark.parametrize("name", HARNESSES)
@pytest.mark.parametrize(("report", "state"), [("working", "busy"), ("blocked", "dialog")])
def test_a_status_report_forbids_a_wake_whatever_the_screen_shows(name, report, state):
    assert read(name, replace(SCREENS[name, 80, "after a turn"], report=report)).state == state


@pytest.mark.parametrize("name", [*HARNESSES, "antigravity"])
def test_an_idle_report_or_title_alone_allows_no_wake(name):
    view = ScreenView("A new design\n\nAsk me: ", title="◇ Ready", report="idle", cursor_row=2)
    assert read(name, view).state == "unknown"


@pytest.mark.parametrize("name", HARNESSES)
@pytest.mark.parametrize("prompt", ["$", " ~/work ❯"])
def test_a_box_left_above_a_shell_is_not_ready(name, prompt):
    view = SCREENS[name, 80, "after a turn"]
    text = f"{view.text}\n{prompt}"
    assert read(name, replace(view, text=text, cursor_row=text.count("\n"))).state != "ready"


@pytest.mark.parametrize("name", HARNESSES)
def test_a_half_drawn_screen_never_shows_a_past_notice_as_waiting_for_its_enter(name):
    view = SCREENS[name, 80, "after a turn"]
    rows = view.text.split("\n")
    for count in range(len(rows)):
        reading = read(name, replace(view, text="\n".join(rows[:count])))
        assert not same_text(reading.typed, NOTICE), "\n".join(rows[:count])


@pytest.mark.parametrize(
    ("box", "footer", "expected"),
    [
        (">", "? for shortcuts", EMPTY),
        ("> Plan mode: research & plan only (shift+tab to cycle)", "? for shortcuts", EMPTY),
        ("> fix the par", "auto", ("ready", "fix the par")),
        (">", "esc to cancel", ("busy", "")),
    ],
)
def test_antigravity_as_others_describe_it(box, footer, expected):
    reading = read("agy", ScreenView("\n".join(["─" * 60, box, "─" * 60, footer])))
    assert (reading.state, reading.typed) == expected


@pytest.mark.parametrize("label", ["first screen", "draft", "notice in the box"])
def test_the_stars_that_codex_scatters_over_its_box_change_nothing(label):
    view = SCREENS["codex", 80, label]
    rows, looks = view.text.split("\n"), view.looks.split("\n")
    rows[view.cursor_row] += "⡀   ⠈"
    for row in (view.cursor_row - 1, view.cursor_row + 1):
        rows[row] = rows[row] or "⠁      ⠄"
    looks = [marks.ljust(len(row)) for row, marks in zip(rows, looks, strict=True)]
    starry = replace(view, text="\n".join(rows), looks="\n".join(looks))
    assert read("codex", starry) == read("codex", view)
