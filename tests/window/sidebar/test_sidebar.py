import re
import threading
from contextlib import suppress

from panepal.agents.operations import turns
from panepal.calls.callers import PERSON
from panepal.mail.model.types import Upload
from panepal.team.team import TeamSession
from panepal.terminal import Copy
from panepal.window.sidebar.body import body_lines
from panepal.window.sidebar.conversation import _COMMAND_KEYS
from tests.support.channel import Channel
from tests.support.screen import PREFIX, mouse
from tests.support.waiting import until
from tests.support.window import run_action, start_agents

UP, DOWN, PAGE_UP, ESCAPE = "\x1b[A", "\x1b[B", "\x1b[5~", "\x1b[27u"
WHEEL_UP, WHEEL_DOWN = mouse(120, 10, 64), mouse(120, 10, 65)


async def sent(window, team, count=1):
    def by_user():
        messages = [entry.message for entry in team.channel.page(limit=20, sender="human")]
        return len(messages) >= count and messages

    return await window.until(by_user, "the user's message")


async def test_an_agent_of_any_project_is_found_by_its_profile(window, team, home, probes):
    Channel(home, "billing").join("dee", offers=["[bold]tax"], charter="Keeps the ledger.")
    await run_action(window, "agents")
    await window.sees("billing/dee · [bold]tax", "offline", "ada · probe", "present")
    window.type(f"ledger\rWhich rate?\r{PREFIX}1{PREFIX}@bob\rtyped ahead\r")
    messages = [(one.recipient, one.body) for one in await sent(window, team, 2)]
    assert messages == [("billing/dee", "Which rate?"), ("bob", "typed ahead")]
    assert probes.typed("ada") == b""


async def test_the_palette_shows_who_talks_to_whom(window, team):
    for sender, to in (("ada", "bob"), ("ada", "bob"), ("bob", "ada")):
        team.channel.send(sender, "x", to=to)
    window.command("pwho talks\r")
    await window.sees("Who talks to whom", f"{'ada → bob':<44}2 sent", f"{'bob → ada':<44}1 sent")


def fill(team, count):
    for number in range(count):
        team.channel.send("human", f"note {number:03}.", wake=False)


async def choose(window, text, link):
    """Clicks the message with that text, and then one of its links."""
    await window.click(text)
    await window.sees(f"█ {text.removeprefix('▎ ')}", "reply  copy")
    await window.click(link)


async def test_each_link_under_a_message_shows_the_key_that_does_the_same(window, team):
    await turns.pause(TeamSession(team, PERSON))
    team.channel.send("ada", "which one?", to="bob", request=True)
    await window.sees("▎ which one?")
    window.command("c")
    await window.sees("withhold")
    conversation = window.app.sidebar.conversation
    segments = [one for row in conversation._rows for one in row.strip if one.style]
    shown = {one.text: one.style.meta["command"] for one in segments if one.style.underline}
    assert shown == {key: _COMMAND_KEYS[key] for key in "rctsxw"}


async def test_what_the_user_types_goes_to_everyone_as_human(window, team):
    await run_action(window, "write", "palette")
    await window.sees("┏━ To everyone")
    window.type("first\x1b[13;2usecond\nthird\r")
    (message,) = await sent(window, team)
    assert (message.recipient, message.body) == (None, "first\nsecond\nthird")
    await window.sees("human → all", "ada ✉ 1 unread")


async def test_a_name_is_completed_and_addresses_one_agent(window, team):
    await window.click("m to write")
    window.type("@ad\t")
    await window.sees("To ada")
    window.type("\x15@b")
    await window.sees("tab @bob")
    await window.click("@bob")
    window.type("hello")
    await window.sees("To bob", "@bob hello")
    await window.click("enter send")
    (message,) = await sent(window, team)
    assert (message.recipient, message.body) == ("bob", "hello")


async def test_a_refused_message_stays_in_the_composer_and_a_retry_doubles_nothing(window, team):
    window.command("m@ada @bbo hi\r")
    await window.sees("bob", "@ada @bbo hi", "Did you mean")
    window.type("\x7f" * 5 + "ob hi\r")
    assert [one.recipient for one in await sent(window, team, 2)] == ["ada", "bob"]


async def test_a_sent_message_can_be_recalled_and_the_draft_survives_a_detach(window, team, attach):
    window.command("mold one\r")
    await window.until(lambda: team.record.sent, "the history")
    window.type("draft" + UP)
    await window.sees("┃ old one")
    window.type(DOWN)
    await window.sees("┃ draft")
    window.type("\x15")

    window.command("mhalf a thou")
    window.command("d")
    await window.session
    again = await attach()
    again.command("mght")
    await again.sees("half a thought")


async def test_the_view_follows_unless_scrolled_up_and_arrows_walk_through_it(window, team):
    fill(team, 30)
    await window.sees("note 029.")
    window.type(WHEEL_UP * 5)
    await window.sees("↓ newest")
    before = await window.place_of("note 022.")
    team.channel.send("ada", "fresh one")
    team.channel.send("ada", "fresh two")
    await window.sees("↓ 2 new")
    assert await window.place_of("note 022.") == before
    await window.click("2 new")
    await window.sees("fresh two")

    await run_action(window, "conversation")
    await window.sees("█ fresh two")
    window.type(UP * 16)
    await window.sees("█ note 015.")
    window.type(DOWN * 12)
    await window.sees("█ note 027.")


async def wheel_to(window, wheel, last):
    """The notes that show on the way. It turns the wheel less than a screen, so it skips none."""
    seen = set()
    while True:
        before = window.screen.text
        seen.update(map(int, re.findall(r"note (\d+)\.", before)))
        if last in seen:
            return seen
        window.type(wheel * 10)
        # A turn at the end of what has been loaded so far moves nothing.
        with suppress(AssertionError):
            await until(lambda before=before: window.screen.text != before, "a move", timeout=2)


async def test_it_pages_back_through_all_of_a_long_history_and_forward_again(
    team, attach, monkeypatch
):
    monkeypatch.setattr("panepal.window.sidebar.feed._PAGE", 20)
    monkeypatch.setattr("panepal.window.sidebar.feed._MOST_KEPT", 50)
    await start_agents(team, "ada=probe")
    fill(team, 70)
    window = await attach(size=(140, 40))
    await window.sees("note 069.")
    assert await wheel_to(window, WHEEL_UP, 0) == set(range(70))
    assert await wheel_to(window, WHEEL_DOWN, 69) == set(range(70))
    window.command("cg")
    await window.sees("note 000.")
    window.type("G")
    await window.sees("note 069.")


async def test_a_long_message_folds(window, team):
    team.channel.send("ada", "\n".join(f"row {number:02}" for number in range(40)))
    await window.sees("row 09", "show all")
    assert "row 39" not in window.screen.text
    await window.click("show all")
    await window.no_longer_sees("show all")
    window.type("\x1b[F")
    await window.sees("row 39")
    window.type("\r")
    await window.sees("show all")


async def test_a_reply_goes_to_the_sender_in_the_thread(window, team):
    question = team.channel.send("bob", "which one?", to="human").message
    await choose(window, "▎ which one?", "reply")
    await window.sees("Reply to bob")
    window.type("the first\r")
    (reply,) = await sent(window, team)
    assert (reply.recipient, reply.in_reply_to) == ("bob", question.id)
    await window.no_longer_sees("needs you")


async def test_a_request_is_cancelled_and_copy_takes_a_whole_body(window, team):
    team.channel.send("human", "which one?", to="bob", request=True)
    await choose(window, "▎ which one?", "cancel (x)")
    await window.sees("request: cancelled", "✕ bob cancelled")
    await window.no_longer_sees("Open requests")

    body = "**start** " + "x" * 50_000
    team.channel.send("bob", body, subject="A long one")
    await choose(window, "A long one", "copy")
    await window.until(lambda: Copy(body) in window.screen.events, "the copy")


async def test_one_thread_can_be_shown_alone(window, team):
    root = team.channel.send("ada", "the root").message
    team.channel.send("ada", "an aside")
    team.channel.send("bob", "the leaf", in_reply_to=root.id)
    await choose(window, "the leaf", "thread")
    await window.no_longer_sees("an aside")
    await window.sees("One thread", "the root")
    await window.click("clear")
    await window.sees("an aside")


async def test_search_and_the_agent_filter_narrow_the_list(window, team):
    team.channel.send("ada", "about parsers", to="human")
    team.channel.send("bob", "about lexers", to="human")
    await window.sees("▎ about lexers")
    await window.click("search")
    window.type("parsers\r")
    await window.no_longer_sees(" about lexers  ")
    await window.sees("“parsers”")
    window.type(ESCAPE)
    await window.sees("Conversation")
    await window.click("filter")
    await window.sees("Show messages from or to")
    window.type("bob\r")
    await window.sees("With bob", "bob → human")
    await window.no_longer_sees("ada → human")


async def test_while_paused_a_waiting_message_can_be_withheld(window, team):
    await turns.pause(TeamSession(team, PERSON))
    team.channel.send("ada", "a bad idea", to="bob")
    await choose(window, "a bad idea", "withhold")
    await window.sees("bob withheld")
    await turns.unpause(TeamSession(team, PERSON))
    assert team.channel.unread("bob").messages == ()
    await window.click("release")
    await window.until(lambda: team.channel.unread("bob").messages, "the release")


async def test_each_state_and_the_reason_for_a_hold_are_shown(team, attach, probes):
    await start_agents(team, "claude=agent")
    window = await attach(size=(200, 40))
    window.type("fix the par")
    await window.sees("> fix the par")
    message = team.channel.send("human", "hello", request=True).message
    await window.sees("‖ waiting: you have a draft in claude", "Open requests")
    window.type("\r")
    await window.sees("claude woken")
    team.channel.mark_read("claude", [message.id])
    await window.no_longer_sees("claude woken")
    await window.click("✓ ")
    await window.sees("claude read")
    team.channel.send("claude", "hi", in_reply_to=message.id)
    await window.sees("claude answered")
    await window.no_longer_sees("Open requests")


async def test_markup_escapes_and_direction_marks_are_shown_as_text(window, team):
    nasty = "[bold]a[/] \x1b[2J \u202eb <T>"
    team.channel.send("ada", nasty, to="human", subject="[/] [@click=x]s", request=True)
    team.channel.send("ada", "file", attachments=[Upload("[b]x.txt", b"1")], labels=["l"])
    await window.sees("[bold]a[/] ␛[2J ‹U+202E›b <T>", "▎ [/] [@click=x]s", "[b]x.txt")
    assert "\u202e".encode() not in window.screen.received


AS_TYPED = r"see __init__.py, a*b*c and \\server\share\_x"


async def test_names_survive_and_one_key_shows_the_source(team, attach):
    await start_agents(team, "ada=probe")
    window = await attach(size=(220, 40))
    team.channel.send("human", "**mine** and `code`")
    team.channel.send("ada", f"**Bold** `x`\n{AS_TYPED}\n    indented")
    await window.sees("▎ **mine** and code", "▎ Bold x", AS_TYPED, "▎     indented")
    window.command("cs")
    await window.sees("█ **Bold** `x`", "hide source")
    window.type("s")
    await window.sees("█ Bold x")


async def test_no_body_is_laid_out_on_the_event_loop(window, team, monkeypatch):
    threads = set()

    def spy(*arguments):
        threads.add(threading.current_thread())
        return body_lines(*arguments)

    monkeypatch.setattr("panepal.window.sidebar.body.body_lines", spy)
    rows = "".join(f"|{number}|x|\n" for number in range(2000))
    team.channel.send("ada", f"|n|v|\n|-|-|\n{rows}")
    await window.sees("show all")
    window.command("c\r")
    await window.sees("█ 25    x")
    window.command("<<")
    await window.until(
        lambda: (window.screen.place_of("█ 25    x") or [0])[0] == 98, "a wider sidebar"
    )
    assert threads
    assert threading.current_thread() not in threads


def paste(text):
    return f"\x1b[200~{text}\x1b[201~"


async def test_a_paste_stays_text_and_one_too_large_to_send_is_refused(window, team):
    window.command("mbefore " + paste("x" * 10_000_000) + "after")
    await window.sees("Too large for a message: 10,000,000 bytes", "┃ before after")
    assert team.record.draft == "before after"

    window.command("m\x1b[200~one\rtwo \x1b[31m\r\x1b[201~")
    await window.sees("two ␛[31m")
    assert team.channel.page(limit=1) == []


async def test_a_long_paste_is_folded_also_after_a_detach_and_is_sent_whole(window, team, attach):
    log = "".join(f"line {number}\n" for number in range(50_000))
    window.command("m@bob " + paste("y" * 9000))
    await window.sees("@bob [Text 1: 9,000 characters]")
    window.type("\x7f" + paste(log) + "end")
    await window.sees("@bob [Text 2: 50,000 lines]end")
    window.command("d")
    await window.session
    again = await attach()
    await again.sees("@bob [Text 1: 50,001 lines]")
    again.command("m\r")
    (message,) = await sent(again, team)
    assert (message.recipient, team.channel.get(message.id).body) == ("bob", f"{log}end")


async def test_a_terminal_that_narrows_keeps_the_keys_in_the_composer(window, team, probes):
    window.command("mbefore")
    await window.sees("before")
    terminal = team.agents["ada"].terminal
    rows = terminal.rows
    window.tell({"size": [60, 30]})
    await window.until(lambda: terminal.rows != rows, "the new size")
    team.channel.send("ada", "Still shown")
    await window.sees("Still shown")
    window.type(" and after\r")
    assert [one.body for one in await sent(window, team)] == ["before and after"]
    assert probes.typed("ada") == b""


async def test_a_draft_that_another_window_has_sent_is_gone_from_this_one(window, attach, team):
    window.command("mhalf")
    await window.until(lambda: team.record.draft == "half", "the saved draft")
    other = await attach()
    await other.sees("half")
    other.command("m done")
    await window.sees("half done")
    other.type("\r")
    await window.sees("@name for one agent")
    window.type("next\r")
    assert [one.body for one in await sent(window, team, 2)] == ["half done", "next"]
