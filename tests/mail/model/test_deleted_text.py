import pytest
from hypothesis import given
from hypothesis import strategies as st

from panepal.mail.model.deleted_text import DeletedText
from panepal.text import one_line

KEY = "sk-live-zq7hunter2x9Abc"
TEXT = f"Call the tax office\n\nUse the key {KEY} for it, and never write it to a file or a log."


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (TEXT, "(deleted)"),
        (f"I used `{KEY}`. It works.", "I used (deleted) It works."),
        ("TOKEN=zq7hunter2x9Abc ./run", "(deleted) ./run"),
        ("“Call the tax office” is ready", "(deleted) is ready"),
        ("You said: never **write** it\nto a file", "You said: (deleted)"),
        ("ada is done: it is sk-live-zq7hu…", "ada is done: it is (deleted)"),
        ("I will write it to the tax office.", "I will write it to the tax office."),
    ],
)
def test_a_quote_goes_and_the_rest_stays(text, left):
    assert DeletedText([TEXT]).removed_from(text) == left


@pytest.mark.parametrize("limit", range(45, 80))
def test_a_key_is_found_wherever_a_summary_cuts_it(limit):
    assert "zq7h" not in DeletedText([TEXT]).removed_from(one_line(TEXT, limit))


def test_a_short_message_takes_no_word_from_other_texts():
    deleted = DeletedText(["yes"])
    assert (deleted.removed_from("yes"), deleted.is_in("I said yes")) == ("***", False)


def test_a_word_with_a_digit_is_a_key_only_where_the_text_says_so():
    deleted = DeletedText(["On python3.12, use sha256 for it. The password is hunter2"])
    other = "Upgrade to python3.12 and sha256, with hunter2"
    for one in (deleted, deleted.keys_only):
        assert one.removed_from(other) == "Upgrade to python3.12 and sha256, with *******"


@given(st.text(), st.text())
def test_the_result_fits_where_the_text_stood(secret, around):
    text = f"{around} {secret} {around}"
    assert len(DeletedText([secret]).removed_from(text)) <= len(text)
