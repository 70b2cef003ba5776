"""Who gets the answer that an agent gave in its pane."""

from datetime import UTC, datetime

import pytest

from panepal.mail.model.types import FinishedTurn
from panepal.mail.operations.mailbox import finish_turn
from tests.mail.talk import channel_with, read


@pytest.fixture
def shop(home):
    return channel_with(home, "ada", "bob", "cy")


def turn(shop, during=lambda: None, **fields):
    """ada reads her mail and answers. Returns whom each reply goes to, and what it answers."""
    since = datetime.now(UTC)
    read(shop, "ada")
    during()
    finish_turn(shop.of("panepal"), "ada", FinishedTurn(since, "Answer", **fields))
    posted = (one.message for one in shop.page(99, since=since) if one.message.from_pane)
    return [(one.recipient, shop.get(one.in_reply_to).body) for one in posted]


def test_each_request_and_the_persons_last_word_get_the_answer_once(shop):
    shop.send("human", "One", to="ada")
    shop.send("human", "Two")
    shop.send("bob", "Three", to="ada", request=True)
    shop.send("cy", "Only chat", to="ada")
    shop.send("human", "Only a note", to="ada", wake=False)
    assert turn(shop) == [("bob", "Three"), ("human", "Two")]
    assert turn(shop) == []


def test_mail_that_the_agent_has_sent_covers_only_what_came_before_it(shop):
    def during():
        shop.send("ada", "On it", to="cy")
        shop.send("human", "And this?", to="ada")
        read(shop, "ada")

    shop.send("bob", "Fix it", to="ada", request=True)
    assert turn(shop, during) == [("human", "And this?")]


def test_an_older_request_is_answered_only_by_a_turn_that_is_about_it(shop):
    request = shop.send("bob", "Fix it", to="ada", request=True).message
    read(shop, "ada")
    shop.send("cy", "Lunch?", to="ada")
    assert turn(shop) == []
    assert turn(shop, reminded_of=[request.id]) == [("bob", "Fix it")]


def test_an_unread_follow_up_defers_the_answer_to_the_turn_that_reads_it(shop):
    request = shop.send("bob", "Fix it", to="ada", request=True).message
    assert turn(shop, lambda: shop.send("bob", "Also", in_reply_to=request.id)) == []
    assert turn(shop) == [("bob", "Fix it")]


def test_a_cancelled_request_gets_no_answer(shop):
    request = shop.send("human", "Fix it", to="ada", request=True).message
    assert turn(shop, lambda: shop.cancel(request.id, "human")) == []


def test_a_request_from_another_project_is_answered_there(home, shop):
    lab = channel_with(home, "dee", channel="lab")
    lab.send("dee", "Which version?", to="c/ada", request=True)
    assert turn(shop) == [("lab/dee", "Which version?")]
    assert read(lab, "dee") == ["Answer"]


def test_an_answer_after_asking_another_goes_to_the_one_who_caused_the_question(shop):
    shop.send("bob", "Benchmark it", to="ada", request=True)
    shop.send("human", "Forget bob. Ask cy the time", to="ada")
    read(shop, "ada")
    question = shop.send("ada", "What time is it?", to="cy", request=True).message
    shop.send("cy", "Noon", in_reply_to=question.id)
    assert turn(shop) == [("human", "Forget bob. Ask cy the time")]


def test_once_the_person_has_spoken_the_answer_does_not_go_to_an_agent(shop):
    shop.send("bob", "Fix it", to="ada", request=True)
    assert turn(shop, was_prompted_again=True) == []
    shop.send("cy", "Test it", to="ada", request=True)
    shop.send("human", "What is in my notes?", to="ada")
    assert turn(shop) == [("human", "What is in my notes?")]


@pytest.mark.parametrize(
    ("sent", "ending", "is_passed_on"),
    [
        ({"to": "bob"}, {}, True),
        ({"to": "bob", "wake": False}, {}, False),
        ({"to": "bob"}, {"asks_a_question": True}, False),
        ({"to": "human"}, {"asks_a_question": True}, True),
        ({"to": "bob"}, {"has_failed": True}, False),
        ({"to": "bob", "request": True}, {"has_failed": True}, True),
    ],
)
def test_a_remark_does_not_pass_the_work_on(shop, sent, ending, is_passed_on):
    finished = FinishedTurn(datetime.now(UTC), None, **ending)
    shop.send("ada", "By the way", **sent)
    assert finish_turn(shop.of("panepal"), "ada", finished) == is_passed_on
