import json
import time
from datetime import UTC, datetime

import pytest

from panepal.agents.turns.failures import read_failure
from tests.real_harnesses.fixture import FOLDER

NOW = datetime(2026, 12, 25, 16, 20, 30, tzinfo=UTC).timestamp()


def at(hour, minute, day=25, month=12, year=2026):
    return datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def local_time_is_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/failures.json")), ids=lambda p: p.parent.name
)
def test_each_harness_s_wording_gives_its_kind_and_time(path):
    sample = json.loads(path.read_text())
    now = datetime.fromisoformat(sample["shown_at"]).timestamp()
    for one in sample["failures"]:
        failure = read_failure(one["words"], None, now)
        lifts_at = one["lifts_at"] and datetime.fromisoformat(one["lifts_at"]).timestamp()
        assert (failure.kind, failure.lifts_at) == (one["kind"], lifts_at), one["words"]


@pytest.mark.parametrize(
    ("words", "lifts_at"),
    [
        ("resets 9am", at(9, 1, day=26)),
        ("resets 12am", at(0, 1, day=26)),
        ("resets 6pm (Europe/Berlin)", at(17, 1)),
        ("try again at Jan 2nd, 2027 6:17 PM", at(18, 18, 2, 1, 2027)),
        ("try again in 1h 30m", NOW + 5400),
    ],
)
def test_a_time_means_its_next_occurrence(words, lifts_at):
    assert read_failure(words, None, NOW).lifts_at == lifts_at


def test_a_time_that_has_only_just_passed_does_not_hold_mail_for_a_day():
    assert read_failure("resets 4:18pm", None, NOW).lifts_at == at(16, 19)


@pytest.mark.parametrize("words", ["resets 6:99pm", "resets Feb 31 6pm", "retry in 999999 days"])
def test_an_impossible_time_is_no_time(words):
    assert read_failure(words, None, NOW).lifts_at is None


def test_a_time_from_the_transcript_goes_before_one_in_the_words():
    assert read_failure("429, try again in 5s", NOW + 99, NOW).lifts_at == NOW + 99


@pytest.mark.parametrize(
    "words", ["API Error: 500 while checking credentials", "retries exhausted"]
)
def test_a_servers_own_error_is_neither_a_limit_nor_a_login(words):
    assert read_failure(words, None, NOW).kind == "api"


def test_a_lapsed_login_never_lifts_by_itself():
    assert read_failure("401, try again in 5s", NOW + 99, NOW).lifts_at is None
