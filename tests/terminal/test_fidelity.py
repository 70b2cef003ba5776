"""Our screen against tmux's. Where the two differ, ours must be that of xterm.js."""

import pytest

from panepal.terminal import Terminal
from tests.terminal.fidelity import fixtures
from tests.terminal.fidelity.corners import CORNERS
from tests.terminal.fidelity.random_output import COLS, ROWS, cut
from tests.terminal.fidelity.snapshot import differences, snapshot_of


def differences_after(terminal, output, screens, seed):
    for piece in cut(output, seed):
        terminal.feed(piece)
    return differences(snapshot_of(terminal), screens["tmux"], screens["xterm"])


@pytest.mark.parametrize("name", fixtures.TOOLS + fixtures.HARNESSES)
def test_a_recorded_program_looks_as_in_the_references(name):
    recording = fixtures.load_recording(name)
    terminal = Terminal(recording.cols, recording.rows)
    start = 0
    for pause, screens in zip(recording.pauses, fixtures.load(f"{name}.screens"), strict=True):
        assert differences_after(terminal, recording.output[start:pause], screens, pause) == []
        start = pause


@pytest.fixture(scope="module")
def corner_screens():
    return fixtures.load("corners.screens")


@pytest.mark.parametrize("name", CORNERS)
def test_a_corner_looks_as_in_the_references(name, corner_screens):
    screens = corner_screens[name]
    assert screens["output"] == CORNERS[name], "Run python -m tests.terminal.make_fixtures."
    assert differences_after(Terminal(COLS, ROWS), CORNERS[name].encode(), screens, name) == []


def test_random_output_cut_at_random_places_looks_as_in_the_references():
    for name, screens in fixtures.load("random.screens").items():
        output = screens["output"].encode()
        assert differences_after(Terminal(COLS, ROWS), output, screens, name) == [], name


@pytest.mark.parametrize("fault", ["\x1b[Hx", "\x1b[H\x1b[2m1", "\x1b[H\x1b[31m1", "\x1b[A"])
def test_the_comparison_sees_wrong_text_attributes_and_cursor(fault, corner_screens):
    screens = corner_screens["scroll a region lower down"]
    wrong = screens["output"] + (fault if fault == "\x1b[A" else f"\x1b7{fault}\x1b8")
    assert len(differences_after(Terminal(COLS, ROWS), wrong.encode(), screens, 0)) == 1
