"""Every harness's rules, against its recorded screens."""

from dataclasses import replace

import pytest

from panepal.agents.wake.notice import is_scrolled, same_text
from panepal.harness import ScreenView, load_harness_file, load_harnesses, read_screen
from panepal.harness.recording import RecordedScreen, Shows, judge
from tests.real_harnesses.fixture import WIDTHS, all_fixtures

FIXTURES = all_fixtures()
SIGNALS = {
    "all signals": lambda view: view,
    "no status report": lambda view: replace(view, report=None),
    "the screen alone": lambda view: replace(view, report=None, title=""),
}
RECORDINGS = [
    (name, stem)
    for name, fixture in FIXTURES.items()
    for stem in (*WIDTHS, "narrow", *["older"] * bool(fixture.older_version))
]


def read(name, view):
    harness = FIXTURES[name].harness
    return read_screen(view, harness.box, harness.rules)


def after_a_turn(name):
    return FIXTURES[name].recording(80).screens["after a turn"].view


def test_exactly_the_harnesses_that_have_fixtures_are_called_tested(home):
    assert {name for name, one in load_harnesses(home).items() if one.tested_version} == {*FIXTURES}


@pytest.mark.parametrize("name", FIXTURES)
def test_the_version_called_tested_is_the_one_that_is_recorded(name):
    versions = {FIXTURES[name].recording(width).harness_version for width in WIDTHS}
    assert versions == {FIXTURES[name].harness.tested_version}


@pytest.mark.parametrize(("name", "stem"), RECORDINGS)
def test_the_recorded_screens_are_read_rightly(name, stem):
    fixture, faults = FIXTURES[name], []
    for label, screen in fixture.recording(stem).screens.items():
        for signals, strip in SIGNALS.items():
            if signals == "the screen alone" and fixture.needs_title(stem):
                continue
            if fault := judge(fixture.harness, replace(screen, view=strip(screen.view))).fault:
                faults.append(f"{label}, with {signals}: {fault}\n{screen.view.text}")
    assert not faults, "\n\n".join(faults)


@pytest.mark.parametrize("name", FIXTURES)
@pytest.mark.parametrize(("report", "state"), [("working", "busy"), ("blocked", "dialog")])
def test_a_status_report_forbids_a_wake_whatever_the_screen_shows(name, report, state):
    assert read(name, replace(after_a_turn(name), report=report)).state == state


def test_an_idle_report_or_title_alone_allows_no_wake(home):
    view = ScreenView("A new design\n\nAsk me: ", title="◇ Ready", report="idle", cursor_row=2)
    states = {read_screen(view, one.box, one.rules).state for one in load_harnesses(home).values()}
    assert states == {"unknown"}


@pytest.mark.parametrize("name", FIXTURES)
@pytest.mark.parametrize("prompt", ["$", " ~/work ❯"])
def test_a_box_left_above_a_shell_is_not_ready(name, prompt):
    view = after_a_turn(name)
    text = f"{view.text}\n{prompt}"
    assert read(name, replace(view, text=text, cursor_row=text.count("\n"))).state != "ready"


@pytest.mark.parametrize("name", FIXTURES)
def test_a_half_drawn_screen_never_shows_a_past_notice_as_waiting_for_its_enter(name):
    view, notice = (
        after_a_turn(name),
        FIXTURES[name].recording(80).screens["notice in the box"].typed,
    )
    rows = view.text.split("\n")
    for count in range(len(rows)):
        reading = read(name, replace(view, text="\n".join(rows[:count])))
        is_taken = same_text(reading.typed, notice) or is_scrolled(reading.typed, notice)
        assert not is_taken, "\n".join(rows[:count])


@pytest.mark.parametrize(
    ("box", "advice"),
    [("^  >", "Remove input.needs_cursor"), ("^│ >", "input.box matches nothing")],
)
def test_the_advice_is_about_the_screen_without_its_decoration(tmp_path, box, advice):
    path = tmp_path / "mine.toml"
    path.write_text(
        f'command = ["sh"]\n[input]\nbox = "{box}(?P<text>.*)"\n'
        'decoration = "│"\nneeds_cursor = true',
        "utf-8",
    )
    screen = RecordedScreen(ScreenView("│ >   │"), Shows.EMPTY_BOX)
    assert advice in judge(load_harness_file(path), screen).fault
