"""What the window shows of the agents' turns, and the keys that steer them."""

import asyncio
import base64
from dataclasses import replace

import pytest

from panepal import times
from panepal.agents.turns.failures import Failure
from panepal.agents.turns.model import Turn, TurnState, Usage
from panepal.config import load_settings
from panepal.config.keys import Action
from panepal.harness import PaneState
from panepal.harness.turn_events import EventKind, TurnEvent
from panepal.mail.model.types import SendOptions
from panepal.mail.service import drafts, sending
from panepal.terminal import Bell
from panepal.views.reading import window_view_of
from panepal.views.words import spending_labels
from panepal.window.panes.captions import fitting, footnotes, titles
from panepal.window.sidebar.card import receipts_of
from panepal.window.sidebar.composer import addressed_panes
from tests.support.command import panepal
from tests.support.screen import PREFIX, mouse
from tests.support.waiting import until
from tests.support.window import WindowClient, make_team, start_agents

ESC, CTRL_S, FOCUS_IN, FOCUS_OUT = b"\x1b", "\x13", "\x1b[I", "\x1b[O"


class Agents:
    def __init__(self, team, probes):
        self._team, self._probes = team, probes

    def turn(self, name):
        return self._team.agents[name].delivery.turn

    def is_seen(self, name):
        return window_view_of(self._team).agents[name].turn_is_seen

    async def work(self, name):
        await self._become(name, "working", TurnState.RUNNING)

    async def finish(self, name):
        await self._become(name, "idle", TurnState.DONE)

    async def fail(self, name, words):
        await self.work(name)
        report = f"error:msg={base64.b64encode(words.encode()).decode()}"
        await self._become(name, report, TurnState.FAILED)

    async def stop_at_escape(self, name):
        await until(lambda: ESC in self._probes.typed(name), "the interrupt key")
        self._probes.print(name, "\x1b[H\x1b[2J> ")
        await self._become(name, "idle", TurnState.INTERRUPTED)

    async def _become(self, name, report, state):
        self._probes.report(name, report)
        await until(lambda: (turn := self.turn(name)) and turn.state is state, state)


@pytest.fixture
async def agents(team, probes, home):
    with open(home / "harnesses/agent.toml", "a") as file:
        file.write('\n[turns]\ninterrupt = ["Escape"]\n')
    await start_agents(team, "ada=agent", "bob=agent")
    await until(lambda: all(one.state == "ready" for one in team.agents.values()), "the agents")
    return Agents(team, probes)


@pytest.fixture
async def window(agents, attach):
    window = await attach(size=(170, 40))
    await window.sees("┏━ 1 ada ● ready", "2 bob ● ready")
    return window


def bodies(team):
    return [entry.message.body for entry in team.channel.page(50)]


def bells(window):
    return sum(isinstance(event, Bell) for event in window.screen.events)


async def test_only_a_turn_that_ends_out_of_sight_alerts_until_the_user_goes_there(
    window, agents, team
):
    await agents.work("ada")
    await agents.finish("ada")
    await window.sees("1 ada ● ready ✓ done at")
    await until(lambda: not team.agents["ada"].delivery.is_at_work, "the turn's end")
    assert (team.needs, bells(window)) == ([], 0)

    await agents.work("bob")
    await window.sees("2 bob ◐ busy since")
    await agents.finish("bob")
    await window.sees("★ done at", "unseen", "1 needs you", "bob is done")
    assert bells(window) == 1
    await window.click("bob is done")
    await window.sees("┏━ 2 bob ● ready ✓ done at")
    await window.no_longer_sees("needs you")


async def test_a_pane_is_not_watched_while_the_user_looks_away(window, agents, probes):
    probes.print("ada", "\r\n" * 60 + "below\r\n> ")
    await window.sees("below")
    for away, sign, back in (
        (PREFIX + "m", "┏━ To everyone", PREFIX + "1"),
        (PREFIX + "t", "in use", "\x1b"),
        (PREFIX + "[g", "scrolled back", "q"),
        (mouse(5, 5, 64), "scrolled back", mouse(5, 5, 65)),
        (PREFIX + "2" + PREFIX + "z", "[2 bob", PREFIX + "1"),
        (FOCUS_OUT + PREFIX + "y", "Nothing is bound", FOCUS_IN),
    ):
        await agents.work("ada")
        window.type(away)
        await window.sees(sign)
        await agents.finish("ada")
        await window.sees("1 needs you")
        assert not agents.is_seen("ada")
        window.type(back)
        await window.until(lambda: agents.is_seen("ada"), "the turn to be seen")
        await window.no_longer_sees("needs you")
        if sign == "scrolled back":
            await window.no_longer_sees(sign)


async def test_a_forgotten_window_watches_nothing(window, agents, attach):
    other = await attach(size=(170, 40))
    other.command("2")
    await other.sees("┏━ 2 bob")
    await agents.work("ada")
    await agents.finish("ada")
    await other.sees("ada is done")


async def test_a_solo_window_sees_only_its_own_agent(agents, attach, team):
    await attach(solo="bob")
    for name in ("ada", "bob"):
        await agents.work(name)
        await agents.finish(name)
    assert (agents.is_seen("ada"), agents.is_seen("bob")) == (False, True)


async def test_the_next_key_goes_on_past_needs_that_it_settles(window, agents, team, probes):
    await start_agents(team, "cy=agent")
    await window.sees("● cy")
    window.command("m")
    await window.sees("┏━ To everyone")
    for name in ("bob", "cy"):
        await agents.work(name)
        await agents.finish(name)
    probes.report("ada", "blocked")
    await window.sees("3 need you")
    for title, count in (("1 ada", "3 need"), ("2 bob", "2 need"), ("3 cy", "1 needs")):
        window.command("n")
        await window.sees(f"┏━ {title}", count)


async def test_a_failure_says_which_key_continues_and_that_key_does(window, agents, team):
    await agents.fail("bob", "Usage limit reached. Try again in 2 hours. " + "More words. " * 30)
    await window.sees("✗ usage limit until", "bob has stopped on a usage limit")
    assert "ctrl+] C continues" in window.screen.text.splitlines()[-1]
    window.command("C")
    await window.sees("bob will continue.")
    assert bodies(team) == ["Continue the work that was cut off."]


async def test_going_to_a_failure_keeps_the_key_in_view(window, agents):
    await agents.fail("bob", "Please log in again. " + "More words. " * 30)
    await window.sees("✗ lapsed login at", "1 needs you")
    window.command("n")
    await window.sees("┏━ 2 bob", "ctrl+] C: continue cut-off work")


async def test_keys_with_nothing_to_act_on_say_so_and_type_nothing(window, agents, probes):
    window.command("i")
    await window.sees("ada is not working.")
    window.command("C")
    await window.sees("ada has no interrupted work.")
    await agents.work("ada")
    probes.report("ada", "blocked")
    await window.sees("▲ dialog")
    window.command("i")
    await window.sees("Not interrupted: ada has a dialog open")
    assert probes.typed("ada") == b""


async def test_an_interrupt_holds_up_no_typing(window, agents, probes):
    await agents.work("ada")
    window.type(f"{PREFIX}i{PREFIX}2hello")
    await window.until(lambda: probes.typed("bob") == b"hello", "the keys")
    await window.sees("Interrupting ada…")
    await agents.stop_at_escape("ada")
    await window.sees("Interrupted ada.", "■ interrupted at")
    window.command("1")
    await window.sees("ctrl+] C continues ━")


async def test_one_key_stops_everyone_until_the_next_message(window, agents):
    for name in ("ada", "bob"):
        await agents.work(name)
    window.command("I")
    for name in ("ada", "bob"):
        await agents.stop_at_escape(name)
    await window.sees(
        "Interrupted ada, bob. Message delivery is paused.", "The user stopped the team."
    )
    window.command("mgo on\r")
    await window.no_longer_sees("PAUSED")


async def test_the_composer_interrupts_and_then_sends_in_order(window, agents, team, probes):
    for name in ("ada", "bob"):
        await agents.work(name)
    window.command("m@bob wrong file")
    await window.sees("^s interrupt and send")
    window.type(f"{CTRL_S}@bob use b.py\rstill typing")
    await window.sees("still typing", "Interrupting bob, then sending…")
    assert bodies(team) == []
    await agents.stop_at_escape("bob")
    await window.sees("Sent. Interrupted bob.")
    await window.until(lambda: bodies(team) == ["wrong file", "use b.py"], "both messages")
    assert probes.typed("ada") == b""


async def test_a_message_is_sent_though_its_window_closes_first(window, agents, team):
    await agents.work("bob")
    window.command(f"m@bob stop{CTRL_S}{PREFIX}d")
    await until(window.session.done, "the window to close")
    await agents.stop_at_escape("bob")
    await until(lambda: bodies(team) == ["stop"], "the message")


async def test_only_a_busy_addressee_is_interrupted_and_a_refusal_loses_no_message(
    window, agents, team, probes
):
    await agents.work("bob")
    window.command("m")
    await window.sees("^s interrupt")
    window.type("@ada hello")
    await window.no_longer_sees("^s interrupt")
    window.type("\x15")

    probes.report("bob", "blocked")
    await window.sees("▲ dialog")
    window.type("@bob no")
    await window.click("interrupt and send")
    await window.sees("Sent. Not interrupted: bob has a dialog open")
    assert (bodies(team), probes.typed("bob")) == (["no"], b"")


async def test_whom_a_draft_interrupts(agents, team):
    snapshot = window_view_of(team)
    message = team.channel.send("ada", "Hello", to="bob", wake=False).message
    own = replace(message, sender="human")
    cases = [
        ([], None, ["ada", "bob"]),
        (["*"], None, ["ada", "bob"]),
        (["shop/bob", "billing/ada", "any", "a/b/c"], None, ["bob"]),
        ([], message, ["ada"]),
        ([], own, ["bob"]),
        (["bob"], message, ["bob"]),
    ]
    for addresses, reply_to, expected in cases:
        assert addressed_panes(addresses, reply_to, snapshot) == expected


async def test_mail_for_the_next_step_is_not_called_held(agents, team):
    message = team.channel.send("human", "Hello", to="bob").message
    snapshot = window_view_of(team)
    bob = replace(snapshot.agents["bob"], hold="bob is busy", at_next_step={message.id})
    [receipt] = receipts_of(team.channel.page(50)[0], replace(snapshot, agents={"bob": bob}))
    assert str(receipt) == "→ bob gets it at its next step"


async def test_captions_keep_what_matters_most_as_a_pane_narrows(agents, team, monkeypatch):
    monkeypatch.setattr(times, "time_of", lambda moment: f"{moment:%H:%M}")
    snapshot = window_view_of(team)
    turn = Turn(TurnState.FAILED, 60, 120, failure=Failure("limit", "", 3600))
    ada = replace(snapshot.agents["ada"], turn=turn, is_blocked=True)
    assert [str(title) for title in titles(1, ada)] == [
        "1 ada ✗ usage limit until 01:00, since 00:02",
        "1 ada ✗ usage limit until 01:00",
        "1 ada ✗ usage limit",
        "1 ada ✗ limit",
        "1 ada ✗",
    ]
    assert "until" not in str(titles(1, replace(ada, is_blocked=False))[0])
    for state in (PaneState.DIALOG, PaneState.STARTING, PaneState.EXITED):
        assert str(fitting(titles(1, replace(ada, state=state)), 16)).endswith(state)
    ada = replace(snapshot.agents["ada"], usage=Usage(12_000, 300, known_cost=0.042))
    notes = footnotes(ada, snapshot, place=None, zoomed=False, is_next_to_continue=False)
    assert [str(fitting(notes, width)) for width in (40, 20, 8)] == [
        "agent · 12k tokens, ~$0.04",
        "12k tokens, ~$0.04",
        "~$0.04",
    ]


@pytest.mark.parametrize(
    ("usage", "budget", "expected"),
    [
        (None, 0, []),
        (None, 2.5, ["budget $2.50"]),
        (Usage(900, known_cost=1), 5, ["900 tokens, ~$1.00 of $5", "~$1.00 of $5"]),
        (Usage(900, known_cost=1, lacks_prices=True), 0, ["900 tokens"]),
        (
            Usage(900, known_cost=1, lacks_prices=True, assumed_cost=2),
            5,
            ["900 tokens, counted as $3.00 of $5", "counted as $3.00 of $5"],
        ),
    ],
)
def test_an_unknown_cost_is_not_shown_as_known(usage, budget, expected):
    assert spending_labels(usage, budget) == expected


async def test_a_reached_budget_needs_the_user(home, project, probes):
    team = make_team(home, project, budget=1.0)
    await team.open()
    await start_agents(team, "ada=agent")
    window = await WindowClient.attach(team, size=(170, 40))
    try:
        await window.sees("budget $1")
        reply = TurnEvent(EventKind.STEP, model="gpt-4o", input_tokens=1_000_000)
        team.supervisor.spending.add("ada", 0, reply, None)
        await window.sees("1 needs you", "agent · 1.0M tokens, ~$2.50", "~$2.50 of $1")
        await window.sees("‖ Paused. The team has reached")
        window.command("n")
        await window.sees("┏━ To everyone", "ctrl+] space: pause or unpause")
    finally:
        await window.close()
        await team.close()


def test_a_key_that_the_user_has_bound_stays_theirs(home, project):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[keys]\nzoom = "i"\nhelp = "I"\nconversation = "C"')
    keys = load_settings(home, project).keys
    assert (keys["zoom"], keys["help"], keys["conversation"]) == ("i", "I", "C")
    assert not {Action.INTERRUPT, Action.INTERRUPT_ALL, Action.CONTINUE} & keys.keys()


async def test_an_answer_from_the_pane_is_marked_wherever_it_is_shown(window, team):
    options = SendOptions(to="human")
    answer = replace(drafts.draft("ada", "Forty-two.", options, False), from_pane=True)
    sending.send(team.mail.store, "shop", answer, options)
    await window.click("▎ Forty-two.")
    await window.sees("taken from the pane")
    for command in (
        ["tail", "--format", "rich"],
        ["export", "--format", "md"],
        ["export", "--format", "html"],
    ):
        shown = await asyncio.to_thread(panepal, *command, "--channel", "shop")
        assert "taken from the pane" in shown.stdout


async def test_a_question_needs_the_user_and_its_turn_can_be_searched(window, agents, team):
    await agents.work("bob")
    team.agents["bob"].delivery.hook_called(
        TurnEvent(EventKind.DONE, answer="Two fit.\nWhich one?")
    )
    await agents.finish("bob")
    await window.sees("1 needs you", "bob asks: Which one?")
    assert bells(window) == 1
    await until(lambda: not team.agents["bob"].delivery.is_at_work, "the turn to be recorded")
    window.command("n")
    await window.no_longer_sees("needs you")
    window.command("/two fit\r")
    await window.sees("┏━ 2 bob", "Two fit.")
