import json

import pytest

from panepal.errors import PanepalError
from panepal.host.address import Address
from panepal.host.record import load_record, record_path, save_record

VERSION_1 = b"""{"version": 1, "project": "/shop", "flags": {"loop_guard": 0},
"seats": [{"name": "ada", "harness": "claude", "folder": "/shop", "role": "Write.",
  "args": ["-x"], "yolo": true, "size": [80, 24], "mark": null}],
"view": {"layout": "rows", "focused": "ada", "zoomed": false, "sidebar_shown": true,
  "sidebar_width": 40, "shares": {"rows/2": [1.0, 2.0]}, "theme": "paper"},
"draft": "half", "sent": ["one"],
"play": {"name": "pair", "run": "ab", "done": 1, "steps": [{"title": "t", "to": ["ada"],
  "say": "go", "wait_for": [], "until": null, "sealed": false}]}}"""


def test_a_version_1_record_opens_whole(home):
    address = Address(home, "shop")
    save_record(address, VERSION_1)
    assert json.loads(load_record(address).encode()) == json.loads(VERSION_1)


@pytest.mark.parametrize(
    ("content", "fix"), [(b'{"version": 2}', "Upgrade"), (b"{", "Delete"), (b"[]", "Delete")]
)
def test_a_record_that_cannot_be_read_is_left_alone_and_the_fix_is_named(home, content, fix):
    address = Address(home, "shop")
    save_record(address, content)
    with pytest.raises(PanepalError, match=fix):
        load_record(address)
    assert record_path(address).read_bytes() == content
