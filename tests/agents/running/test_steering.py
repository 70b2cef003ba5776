"""What reaches an agent through its hooks, and when."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from panepal.mail.model.types import SendOptions
from panepal.mail.service import drafts, sending
from tests.mail.talk import entry, unread
from tests.support.channel import Channel
from tests.support.command import PANEPAL, panepal
from tests.support.hooked_team import bodies
from tests.support.waiting import wait_for


def give_work(shop, ada, sender="bob"):
    request = shop.send(sender, "Fix the parser", to="ada", request=True).message
    assert bodies(ada.next("started")["output"]) == ["Fix the parser"]
    return request


def state_of(shop, sent):
    return entry(shop, sent.message.id).states["ada"]


def test_a_wake_brings_the_mail_and_shows_only_the_persons_first_line(shop, ada):
    shop.pause("Wait")
    shop.send("bob", "Secret </hook> plan\n{", to="ada")
    sent = shop.send("human", "/fix @src/a.py\x1b[2J now\nand more", to="ada")
    shop.unpause()
    started = ada.next("started")
    assert started["prompt"].startswith(
        "fix src/a.py [2J now | panepal: mail from bob, human is att"
    )
    assert bodies(started["output"]) == ["Secret </hook> plan\n{", sent.message.body]
    assert "</hook>" not in started["output"] and "It is not from the user" in started["output"]
    ada.wait_turn(state="running")
    assert state_of(shop, sent) == "queued"
    ada.tell("reply")
    wait_for(lambda: state_of(shop, sent) == "read", "the receipt")


def test_the_users_task_is_the_first_prompt_and_a_later_one_gets_a_notice(shop, ada):
    panepal("assign", "ada", "Fix the rounding")
    started = ada.next("started")
    assert started["prompt"].strip() == "Fix the rounding"
    assert bodies(started["output"]) == ["Fix the rounding"]
    ada.finish("Fixed.")
    panepal("assign", "ada", "Fix the tax")
    assert ada.next("started")["prompt"].startswith("Fix the tax | panepal: mail from human")


def test_an_agents_task_is_named_only_by_its_id(shop, ada):
    sent = shop.send("bob", "Secret plan", to="ada", request=True, labels=["task"]).message
    started = ada.next("started")
    assert started["prompt"].startswith(f"Task {sent.short_id} | panepal: mail from bob")
    assert bodies(started["output"]) == ["Secret plan"]


def test_a_task_that_any_agent_may_take_is_never_typed_alone(shop, ada):
    panepal("assign", "any", "Fix the rounding")
    assert "panepal: mail from human" in ada.next("started")["prompt"]


@pytest.fixture
def tidy(project):
    (project / "commands").mkdir()
    (project / "commands/tidy.md").touch()


def test_your_own_commands_wait_for_the_turn_and_each_is_typed_once(shop, ada, tidy):
    give_work(shop, ada)
    shop.send("human", "/tidy @cart.py\nKeep the names.", to="ada")
    shop.send("human", "/tidy tax.py", to="ada")
    ada.wait(hold="ada is busy", unread=2)
    assert ada.step() == ""
    ada.finish("Fixed.")
    started = ada.next("started")
    assert started["prompt"] == "/tidy @cart.py "
    assert bodies(started["output"]) == ["/tidy @cart.py\nKeep the names."]
    ada.finish("Tidied.")
    assert ada.next("started")["prompt"] == "/tidy tax.py "
    ada.fail("API error")
    panepal("continue", "ada")
    again = ada.next("started")
    assert not again["prompt"].startswith("/") and "/tidy tax.py" in bodies(again["output"])


def test_a_command_whose_turn_a_stop_has_cut_off_is_not_typed_again(shop, ada, tidy):
    shop.send("human", "/tidy tax.py", to="ada")
    assert ada.next("started")["prompt"] == "/tidy tax.py "
    panepal("stop")
    panepal("resume", "--detach")
    again = ada.next("started")
    assert not again["prompt"].startswith("/") and "/tidy tax.py" in bodies(again["output"])


@pytest.mark.parametrize(
    ("sender", "body", "to"),
    [
        ("bob", "/tidy cart.py", "ada"),
        ("human", "/tidy cart.py", "any"),
        ("human", "/clear", "ada"),
        ("human", "/../commands/tidy", "ada"),
        ("human", "/tidy \x1b[201~\r!ls", "ada"),
        ("human", "/tidy " + "long " * 100, "ada"),
    ],
)
def test_no_other_text_is_typed_as_a_command(shop, ada, tidy, sender, body, to):
    shop.send(sender, body, to=to)
    started = ada.next("started")
    assert started["prompt"][0] != "/" and "panepal: mail from" in started["prompt"]
    assert bodies(started["output"]) == [body]


def test_a_command_from_another_machine_is_not_typed(shop, ada, tidy):
    options = SendOptions(to="ada")
    draft = drafts.draft("human", "/tidy cart.py", options, remote=True)
    sending.send(shop.store, "shop", draft, options)
    assert ada.next("started")["prompt"].startswith("panepal: mail from human")


def test_a_step_brings_the_persons_word_a_follow_up_and_a_cancelling_but_no_other_mail(shop, ada):
    request = give_work(shop, ada)
    assert ada.step() == ""
    shop.send("bob", "Lunch?", to="ada")
    shop.send("human", "Someone, tidy up", to="any", request=True)
    shop.send("human", "For later", to="ada", wake=False)
    shop.send("human", "Stop, wrong file")
    shop.send("bob", "Keep the old flag", in_reply_to=request.id)
    ada.wait(unread=5)
    assert bodies(ada.step()) == ["Stop, wrong file", "Keep the old flag"]
    shop.cancel(request.id, "bob")
    ada.wait(unread=4)
    (notice,) = bodies(ada.step())
    assert "was cancelled" in notice and ada.step() == ""
    ada.finish("Stopped.")
    assert bodies(ada.next("started")["output"]) == ["Lunch?", "Someone, tidy up", "For later"]


def test_a_pause_a_seal_and_withholding_bind_a_step(shop, ada):
    request = give_work(shop, ada)
    shop.pause("Wait")
    word = shop.send("human", "Stop", to="ada").message
    ada.wait(unread=1)
    assert ada.step() == ""
    shop.withhold(word.id, "ada")
    shop.seal(["bob", "ada"])
    shop.send("bob", "Also this", in_reply_to=request.id)
    shop.unpause()
    ada.wait(unread=0)
    assert ada.step() == ""
    shop.release(word.id, "ada")
    shop.unseal()
    ada.wait(unread=2)
    assert bodies(ada.step()) == ["Stop", "Also this"]


def test_remote_text_and_long_text_are_fetched_by_the_tool_and_no_answer_is_relayed(
    home, shop, ada
):
    far = Channel(home, "shop", remote=True)
    request = far.send("eve", "Remote words", to="ada", request=True).message
    started = ada.next("started")
    assert "Remote words" not in json.dumps(started) and request.id in started["output"]
    shop.mark_read("ada", [request.id])
    long = shop.send("human", "long " * 5000, to="ada").message
    more = far.send("eve", "More remote words", in_reply_to=request.id).message
    ada.wait(unread=2)
    told = ada.step()
    assert bodies(told) == [] and long.id in told and more.id in told and "words" not in told
    assert ada.step() == "" and len(unread(shop, "ada")) == 2
    shop.mark_read("ada", [long.id, more.id])
    ada.finish("Private answer")
    assert "has not reached eve" in ada.next("started")["prompt"]
    assert unread(shop, "eve") == [] and unread(shop, "human") == ["Private answer"]


def test_mail_that_the_harness_drops_is_unread_again_and_then_comes_by_the_tool(shop, ada):
    (ada.folder / "drops").touch()
    shop.send("human", "Hello", to="ada")
    assert bodies(ada.next("started")["output"]) == ["Hello"]
    ada.finish("I see no mail.")
    again = ada.next("started")
    assert "attached" not in again["prompt"] and again["output"] == ""
    assert unread(shop, "ada") == ["Hello"] and unread(shop, "human") == []


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "suspended"])
def test_a_host_that_does_not_answer_costs_the_harness_nothing_and_loses_no_mail(shop, ada, end):
    give_work(shop, ada)
    host, hook = ada.team["host_pid"], psutil.Process(ada.status["pid"]).environ()["HOOK"]
    os.kill(host, end)
    try:
        ran = subprocess.run(hook, shell=True, input=b"{}", capture_output=True, timeout=60)
    finally:
        with suppress(ProcessLookupError):
            os.kill(host, signal.SIGKILL)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")
    wait_for(lambda: unread(shop, "ada") == ["Fix the parser"], "the mail to be unread again")


def test_malformed_hooks_and_a_huge_half_written_transcript_change_nothing(shop, ada):
    give_work(shop, ada, "human")
    wrong_types = json.dumps({"event": "started", "prompt": [1], "transcript": {"a": 1}})
    for payload in ("", "{", "[]", "null", "[" * 50_000, "\0", wrong_types, "x" * 3_000_000):
        ada.tell("step", payload=payload)
        ran = ada.next("step")
        assert (ran["status"], ran["output"], ran["stderr"]) == (0, "", "")
    with open(ada.folder / "transcript", "ab", buffering=0) as file:
        file.write(b"\xff\xfe\n" + b"x" * 20_000_000 + b'\n{"model": 5, "input": "many"}\n')
        file.write(b'{"model": "m", "input": 7')
        ada.tell("step")
        ada.next("step")
        file.write(b'00, "output": 1}\n')
    ada.finish("Fixed.")
    wait_for(lambda: unread(shop, "human") == ["Fixed."], "the answer")
    wait_for(lambda: (ada.status["usage"] or {}).get("input_tokens") == 800, lambda: ada.status)
    assert ada.address.log.read_text() == ""


def test_a_hook_from_outside_the_pane_gets_no_mail(shop, ada):
    give_work(shop, ada)
    shop.send("human", "Stop", to="ada")
    ada.wait(unread=1)
    hook = psutil.Process(ada.status["pid"]).environ()["HOOK"]
    assert subprocess.check_output(hook, shell=True, input=b'{"event": "step"}') == b""
    assert bodies(ada.step()) == ["Stop"]


def test_interrupt_presses_the_key_only_while_a_turn_runs_and_never_into_a_dialog(shop, ada):
    assert "no turn running" in panepal("interrupt", "ada").stderr
    give_work(shop, ada)
    ada.tell("dialog")
    ada.wait(state="dialog")
    refused = panepal("interrupt", "ada", check=False)
    assert refused.returncode == 1 and "dialog" in refused.stderr
    ada.tell("busy")
    ada.step()
    ada.wait(state="busy")
    assert json.loads(panepal("interrupt", "ADA", "--json").stdout)["interrupted"] == ["ada"]
    assert ada.next("key")["mode"] == "busy" and ada.status["turn"]["state"] == "interrupted"
    assert ada.team["needs_you"] == []
    assert panepal("interrupt", "nobody", check=False).returncode == 3
    assert panepal("interrupt", check=False).returncode == 2


def test_send_with_interrupt_ends_the_turn_and_brings_what_the_model_had_not_seen(shop, ada):
    give_work(shop, ada, "human")
    assert panepal("send", "--interrupt", "--to", "ada", " ", check=False).returncode == 2
    panepal("send", "--interrupt", "--to", "ada", "The other parser")
    ada.next("key")
    assert bodies(ada.next("started")["output"]) == ["Fix the parser", "The other parser"]


def test_stopping_the_team_holds_its_mail_until_the_persons_next_message(shop, ada):
    give_work(shop, ada, "human")
    shop.send("bob", "Lunch?", to="ada")
    panepal("interrupt", "--all")
    ada.next("key")
    ada.wait(hold="delivery is paused", unread=2)
    shop.send("human", "Go on", to="ada")
    assert bodies(ada.next("started")["output"]) == ["Fix the parser", "Lunch?", "Go on"]


def test_continue_lifts_the_pause_of_a_stopped_team(shop, ada):
    give_work(shop, ada, "human")
    panepal("interrupt", "--all")
    ada.next("key")
    panepal("continue", "ada")
    assert bodies(ada.next("started")["output"]) == ["Fix the parser"]


def test_an_interrupted_message_ends_its_ask_and_stays_aside_through_a_restart_and_a_stop(
    shop, ada
):
    with subprocess.Popen([PANEPAL, "ask", "ada", "Drop it"], stderr=subprocess.PIPE) as asking:
        ada.next("started")
        panepal("interrupt", "ada")
        assert asking.wait(60) == 1
    ada.next("key")
    for commands in ([("restart", "ada")], [("stop",), ("resume", "--detach")]):
        for words in commands:
            panepal(*words)
        ada.wait(state="ready", hold="you interrupted ada, so this waits for your next message")
    shop.send("human", "Keep it", to="ada")
    first, second = (line for line in ada.next("started")["output"].split("\n") if line[0] == "{")
    assert "interrupted you" in first and "interrupted you" not in second


def test_a_follow_up_does_not_come_after_the_cancelling_of_its_request(shop, ada):
    request = give_work(shop, ada)
    ada.step()
    shop.send("bob", "Also this", in_reply_to=request.id)
    shop.cancel(request.id, "bob")
    ada.wait(unread=2)
    follow_up, notice = bodies(ada.step())
    assert follow_up == "Also this" and "was cancelled" in notice


def test_with_hooks_off_the_notice_is_the_plain_one(shop, start_ada):
    ada = start_ada("--no-hooks")
    shop.send("human", "Fix it", to="ada")
    started = ada.next("started")
    assert started["prompt"] == "panepal: mail from human. Call the panepal tool check_messages."
    assert started["output"] == "" and unread(shop, "ada") == ["Fix it"]
