"""`surface/` is what the release offered to programs. It may be added to, and never changed."""

import json
from pathlib import Path

import pytest

from tests.released.surface import PARTS, RECORDED, Installation
from tests.support.command import PANEPAL


def breaks(recorded, now, place=""):
    """Where `now` lacks or changes what was recorded. A table may have gained keys."""
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            if key in now:
                yield from breaks(value, now[key], f"{place}/{key}")
            else:
                yield f"{place}/{key} has gone"
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        for number, pair in enumerate(zip(recorded, now, strict=True)):
            yield from breaks(*pair, f"{place}/{number}")
    elif recorded != now or type(recorded) is not type(now):
        yield f"{place} was {recorded!r}, and is {now!r}"


@pytest.mark.parametrize("part", PARTS)
def test_what_the_release_offered_is_still_there_and_means_the_same(part, tmp_path):
    recorded = json.loads((RECORDED / f"{part.__name__}.json").read_text())
    now = part(Installation(Path(PANEPAL).parent, tmp_path))
    assert list(breaks(recorded, json.loads(json.dumps(now)))) == []


def test_an_addition_is_no_break_but_a_loss_or_a_change_is():
    recorded = {"a": [{"b": 1}], "c": True}
    assert not list(breaks(recorded, {"a": [{"b": 1, "new": 2}], "c": True, "new": 3}))
    assert list(breaks(recorded, {"a": [{}], "c": 1})) == [
        "/a/0/b has gone",
        "/c was True, and is 1",
    ]
