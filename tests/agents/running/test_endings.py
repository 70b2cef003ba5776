"""What follows from the way that a turn ends."""

import json
import subprocess

import pytest

from tests.mail.talk import entry, unread
from tests.support.command import PANEPAL, panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.waiting import wait_for


def begin(*args):
    pipe = subprocess.PIPE
    return subprocess.Popen([PANEPAL, *args], stdout=pipe, stderr=pipe, text=True)


def outcome(process):
    output, errors = process.communicate(timeout=60)
    return process.returncode, output, errors


def prompt(ada, text):
    panepal("keys", "ada", text, "Enter")
    ada.next("started")


def needs(ada, *texts):
    wait_for(lambda: ada.team["needs_you"] == list(texts), lambda: f"{texts}: {ada.team}")


def test_ask_prints_the_answer_from_the_pane_and_turns_keeps_it_after_a_stop(shop, ada):
    asking = begin("ask", "ada", "Which", "file?")
    ada.next("started")
    assert json.loads(panepal("turns", "ada", "--json").stdout)[0]["state"] == "running"
    ada.finish("parser.py\x1b[2J")
    assert outcome(asking) == (0, "parser.py␛[2J\n", "")
    request, answer = shop.page(9)
    assert request.request == "answered" and answer.message.from_pane
    wait_for(lambda: ada.status["usage"], "the tokens")
    usage = {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 0, "cost_usd": None}
    assert ada.status["usage"] == ada.team["usage"] == usage and ada.team["needs_you"] == []
    assert "110 tokens" in panepal("status").stdout and "$" not in panepal("status").stdout
    panepal("stop")
    (turn,) = json.loads(panepal("turns", "ada", "--json").stdout)
    assert turn["prompt"].startswith("Which file?") and turn["usage"] == usage
    assert "parser.py␛[2J" in panepal("turns", "ada").stdout
    assert panepal("turns", "adda", check=False).returncode == 3
    types = [json.loads(line)["type"] for line in panepal("events").stdout.splitlines()]
    assert [one for one in types if one.startswith("turn_")] == ["turn_started", "turn_ended"]


def test_a_turn_that_sends_nothing_needs_the_person_until_they_have_seen_it(shop, ada):
    prompt(ada, "work")
    waiting = begin("wait", "--agent", "ada")
    ada.finish("All fixed.")
    assert outcome(waiting) == (0, "All fixed.\n", "")
    needs(ada, "ada is done: All fixed.")
    assert ada.status["turn"]["seen"] is False and shop.page(9) == []
    prompt(ada, "more")
    needs(ada)
    ada.finish("Two ways.\nWhich one?")
    needs(ada, "ada asks: Which one?")
    panepal("keys", "ada", "x")
    needs(ada)
    assert ada.status["turn"]["seen"] is True


def test_an_agent_that_waits_on_its_own_request_is_not_reminded_and_answers_later(shop, ada):
    task = shop.send("human", "Fix it", to="ada", request=True).message
    ada.next("started")
    question = shop.send("ada", "Which flag?", to="bob", request=True).message
    ada.finish("I have asked bob.")
    # A reminder would be due, so this would not end.
    assert panepal("wait", "--agent", "ada", "--timeout", "30").stdout == "I have asked bob.\n"
    assert ada.team["needs_you"] == [] and unread(shop, "human") == []
    shop.send("bob", "--fast", in_reply_to=question.id)
    assert bodies(ada.next("started")["output"]) == ["--fast"]
    ada.finish("Fixed with --fast.")
    wait_for(lambda: entry(shop, task.id).request == "answered", "the answer")
    assert unread(shop, "human") == ["Fixed with --fast."]


def test_a_limit_holds_wakes_tells_the_askers_and_ends_waits_until_one_command(shop, ada):
    asking = begin("ask", "ada", "Which file?", "--as", "bob")
    ada.next("started")
    ada.fail("You've hit your usage limit. Try again in 2 hours.")
    status, _, errors = outcome(asking)
    assert status == 1 and "usage limit until" in errors
    assert "usage limit until" in ada.team["needs_you"][0] and "be retried" in ada.status["hold"]
    for words in (("ask", "ada", "And?", "--as", "bob"), ("wait", "--agent", "ada")):
        assert panepal(*words, check=False).returncode == 1
    (told,) = wait_for(lambda: unread(shop, "bob"), "bob to be told")
    assert told.startswith("ada has stopped on a usage limit, which lifts at 20")
    assert len(ada.log) == 2
    panepal("continue", "ada")
    assert bodies(ada.next("started")["output"]) == ["Which file?", "And?"]
    refused = panepal("continue", "ada", check=False)
    assert refused.returncode == 2 and "ada has no interrupted work" in refused.stderr


@pytest.mark.parametrize("is_automatic", [False, True])
def test_when_a_limit_lifts_mail_is_tried_but_work_goes_on_only_by_a_setting(
    home, shop, start_ada, is_automatic
):
    (home / "config.toml").write_text(f"auto_continue = {json.dumps(is_automatic)}")
    ada = start_ada()
    task = shop.send("bob", "Fix it", to="ada", request=True).message
    ada.next("started")
    ada.step()
    ada.fail("429: retry in 1s")
    shop.send("bob", "Hello", to="ada", request=True)
    expected = ["Hello", "Continue the work that was cut off."]
    assert bodies(ada.next("started")["output"]) == expected[: 1 + is_automatic]
    ada.finish("Here I am.")
    wait_for(lambda: unread(shop, "bob").count("Here I am.") == 1 + is_automatic, "the answers")
    assert (entry(shop, task.id).request == "answered") == is_automatic


def test_the_budget_pauses_the_talk_again_after_as_much_more_and_outlasts_a_stop(shop, start_ada):
    ada = start_ada("--budget", "2")
    prompt(ada, "work")

    def spend(total):
        """This model's output costs $10 a million tokens."""
        ada.tell("reply", model="gpt-4o", input=0, output=150_000)
        wait_for(lambda: (ada.status["usage"] or {}).get("cost_usd") == total, lambda: ada.status)

    spend(1.5)
    assert not ada.team["paused"] and "~$1.50" in panepal("status").stdout
    spend(3.0)
    needs(ada, "The team has reached its budget of $2, with an estimated $3.00 spent.")
    panepal("unpause")
    panepal("stop")
    panepal("resume", "--detach")
    ada.wait(state="ready")
    prompt(ada, "work")
    spend(4.5)
    assert not ada.team["paused"]
    spend(6.0)
    wait_for(lambda: ada.team["paused"], "the second pause")


def test_the_budget_counts_an_unknown_model_at_its_makers_highest_price(shop, start_ada):
    ada = start_ada("--budget", "5")
    prompt(ada, "work")
    ada.tell("reply", model="claude-unheard-of", input=0, output=1_000_000)
    (notice,) = wait_for(lambda: unread(shop, "human"), "the notice")
    assert "highest known prices of Anthropic" in notice
    assert '[prices."claude-unheard-of"]' in notice
    assert "is for models with no known price" in ada.team["pause_reason"]
    assert ada.status["usage"]["cost_usd"] is None


@pytest.mark.parametrize("model", ["gateway/Own-1.5", "gpt-4o"])
def test_the_users_own_price_goes_before_the_tables(home, shop, start_ada, model):
    price = "{ input = 1, output = 2 }"
    (home / "config.toml").write_text(f'[prices]\n"own-1.5" = {price}\ngpt-4o = {price}')
    ada = start_ada("--budget", "5")
    prompt(ada, "work")
    ada.tell("reply", model=model, input=1_000_000, output=1_000_000)
    assert wait_for(lambda: ada.status["usage"], "the tokens")["cost_usd"] == 3
    assert not ada.team["paused"]


def test_wait_ends_at_a_dialog_a_time_out_or_a_stop(shop, ada):
    prompt(ada, "work")
    assert panepal("wait", "--agent", "ada", "--timeout", "0.1", check=False).returncode == 3
    for_dialog, for_end = (
        begin("wait", "--agent", "ada", "--until", "dialog"),
        begin("wait", "--agent", "ada"),
    )
    ada.tell("dialog")
    assert outcome(for_dialog)[0] == 0 and for_end.poll() is None
    assert panepal("wait", "--play", check=False).returncode == 3
    assert panepal("wait", "--until", "done", check=False).returncode == 2
    assert panepal("ask", "ada", "Well?", "--timeout", "0.1", check=False).returncode == 3
    panepal("stop")
    assert outcome(for_end)[0] == 3


def test_a_play_goes_on_by_answers_from_the_panes(home, shop):
    ada, cy = HookedAgent(home, "ada"), HookedAgent(home, "cy")
    panepal("ada", "cy", "--detach", "--play", "debate", "--task", "Tabs or spaces?")
    waiting = begin("wait", "--play")

    def answer_each_wake():
        for agent in (ada, cy):
            if agent.log and agent.log[-1]["event"] == "started":
                agent.next("started")
                agent.finish(f"Point {len(agent.log)} of {agent.name}.")
        return waiting.poll() is not None

    try:
        wait_for(answer_each_wake, lambda: ada.team)
    finally:
        panepal("stop")
    assert outcome(waiting) == (0, "", "")
    assert any("Point" in body for one in cy.log for body in bodies(one["output"]))
