import time
from datetime import UTC, datetime

import pytest

from panepal.turns.failures import read_failure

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


WORDINGS = {
    "claude": [
        ("API Error: Request rejected (429) · slow down", "limit", None),
        ("You've hit your 5-hour limit · resets 6:21pm (UTC)", "limit", at(18, 22)),
        ("Please run /login · API Error: 401 bad token", "login", None),
        ("authentication_failed", "login", None),
        ("API Error: 500 boom. This is a server-side issue", "api", None),
    ],
    "codex": [
        ("exceeded retry limit, last status: 429 Too Many Requests", "limit", None),
        (
            "You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro), visit "
            "https://chatgpt.com/settings/usage to purchase more credits or try again at 6:17 PM.",
            "limit",
            at(18, 18),
        ),
        ("Quota exceeded. Check your plan and billing details.", "limit", None),
        ("unexpected status 401 Unauthorized: no, url: http://127.0.0.1:8000/v1", "login", None),
        ("We’re currently experiencing high demand", "api", None),
    ],
    "gemini": [
        (
            "Usage limit reached for gemini-3.8-flash.\nAccess resets at 6:29 PM UTC.",
            "limit",
            at(18, 30),
        ),
        ("[API Error: Quota exceeded. Suggested retry after 7200s.]", "limit", NOW + 7200),
        ('[API Error: {"error":{"code":401,"message":"no"}}]', "login", None),
    ],
    "opencode": [
        ("5 hour usage limit reached. It will reset in 2 hours.", "limit", NOW + 7200),
        ("401 no", "login", None),
    ],
    "vibe": [
        ("Rate limits exceeded. Please wait a moment before trying again.", "limit", None),
        ("API error occurred: Status 500. Body: boom", "api", None),
        ("Invalid API key (from env var MISTRAL_API_KEY). Please try again.", "login", None),
        ("The mistral credential was rejected", "login", None),
    ],
}


@pytest.mark.parametrize(
    ("words", "kind", "lifts_at"),
    [pytest.param(*row, id=name) for name, rows in WORDINGS.items() for row in rows],
)
def test_each_harness_s_wording_gives_its_kind_and_time(words, kind, lifts_at):
    failure = read_failure(words, None, NOW)
    assert (failure.kind, failure.lifts_at) == (kind, lifts_at)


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
