import json
import random
from dataclasses import asdict

import pytest

from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.paths import write_private_file
from panepal.team.record import load_record, record_path, save_record
from panepal.team.view_state import Choices
from tests.support.fuzzing import damaged

VERSION_1 = b"""{"version": 1, "project": "/shop", "flags": {"loop_guard": 0},
"seats": [{"name": "ada", "harness": "claude", "folder": "/shop", "role": "Write.",
  "args": ["-x"], "yolo": true, "size": [80, 24], "mark": null}],
"view": {"layout": "rows", "focused": "ada", "zoomed": false, "sidebar_shown": true,
  "sidebar_width": 40, "shares": {"rows/2": [1.0, 2.0]}, "theme": "paper"},
"draft": "half", "sent": ["one"],
"play": {"name": "pair", "run": "ab", "done": 1, "steps": [{"title": "t", "to": ["ada"],
  "say": "go", "wait_for": [], "until": null, "sealed": false}]}}"""
RESUME_1 = b"""{"version": 1, "busy": ["ada"], "project_inode": 7, "set_aside": {"ada": ["m1"]},
"typed_commands": {"ada": ["m2"]}, "usage": {}, "paused_at_cost": 1.5, "looked_at": 99.0,
"seen_message": 4, "addressees": ["ada"]}"""


def test_a_version_1_record_opens_whole(home):
    address = TeamAddress(home, "shop")
    save_record(address, VERSION_1)
    write_private_file(address.folder / "resume.json", RESUME_1)
    save_record(address, load_record(address).encode())
    assert [path.name for path in address.folder.iterdir()] == ["team.json"]
    expected = json.loads(VERSION_1) | json.loads(RESUME_1) | {"version": 3}
    expected["seats"][0] |= {"model": None, "label": None}
    expected["view"] |= {"pinned": None, "follows_task": False}
    expected |= {"shells": [], "choices": asdict(Choices())}
    expected["should_run"] = False
    assert json.loads(load_record(address).encode()) == expected


@pytest.mark.parametrize(
    ("content", "fix"), [(b'{"version": 4}', "Upgrade"), (b"{", "Delete"), (b"[]", "Delete")]
)
def test_a_record_that_cannot_be_read_is_left_alone_and_the_fix_is_named(home, content, fix):
    address = TeamAddress(home, "shop")
    save_record(address, content)
    with pytest.raises(PanepalError, match=fix):
        load_record(address)
    assert record_path(address).read_bytes() == content


def test_a_version_1_record_opens_beside_a_damaged_resume_file(home):
    address = TeamAddress(home, "shop")
    save_record(address, VERSION_1)
    for seed in range(100):
        write_private_file(address.folder / "resume.json", damaged(random.Random(seed), RESUME_1))
        record = load_record(address)
        assert record.draft == "half"
        assert all(isinstance(name, str) for name in record.busy)
        assert isinstance(record.project_inode, int | None)
