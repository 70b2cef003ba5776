import json
import random

import pytest

from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.paths import write_private_file
from panepal.team.record import load_record, record_path, save_record
from panepal.team.resume_notes import ResumeNotes, load_notes, notes_path
from tests.support.fuzzing import damaged

VERSION_1 = b"""{"version": 1, "project": "/shop", "flags": {"loop_guard": 0},
"seats": [{"name": "ada", "harness": "claude", "folder": "/shop", "role": "Write.",
  "args": ["-x"], "yolo": true, "size": [80, 24], "mark": null}],
"view": {"layout": "rows", "focused": "ada", "zoomed": false, "sidebar_shown": true,
  "sidebar_width": 40, "shares": {"rows/2": [1.0, 2.0]}, "theme": "paper"},
"draft": "half", "sent": ["one"],
"play": {"name": "pair", "run": "ab", "done": 1, "steps": [{"title": "t", "to": ["ada"],
  "say": "go", "wait_for": [], "until": null, "sealed": false}]}}"""


def test_a_version_1_record_opens_whole(home):
    address = TeamAddress(home, "shop")
    save_record(address, VERSION_1)
    assert json.loads(load_record(address).encode()) == json.loads(VERSION_1)


@pytest.mark.parametrize(
    ("content", "fix"), [(b'{"version": 2}', "Upgrade"), (b"{", "Delete"), (b"[]", "Delete")]
)
def test_a_record_that_cannot_be_read_is_left_alone_and_the_fix_is_named(home, content, fix):
    address = TeamAddress(home, "shop")
    save_record(address, content)
    with pytest.raises(PanepalError, match=fix):
        load_record(address)
    assert record_path(address).read_bytes() == content


def test_damaged_notes_for_resume_count_as_none(home):
    address = TeamAddress(home, "shop")
    for seed in range(100):
        content = damaged(random.Random(seed), ResumeNotes(["ada"], 7).encode())
        write_private_file(notes_path(address), content)
        notes = load_notes(address)
        assert all(isinstance(name, str) for name in notes.busy)
        assert isinstance(notes.project_inode, int | None)
