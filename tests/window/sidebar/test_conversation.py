"""Reading the conversation: its width, its receipts, what is new, and selecting its text."""

from panepal.calls.callers import PERSON
from panepal.views.connection import TeamConnection
from tests.support.screen import drag, mouse
from tests.support.waiting import until
from tests.support.window import start_agents

FOCUS_IN, FOCUS_OUT, ESC = "\x1b[I", "\x1b[O", "\x1b[27u"
LONG_LINE = "total = round(sum(item.price for item in items) * (1 + rate), 2)  # In cents."
SENTENCE = "A sentence that is much too long for one row of the narrow sidebar goes on below."


def sent(team):
    return [(one.message.recipient, one.message.body) for one in team.channel.page(limit=20)]


def copied(window):
    return [one["copy"] for one in window.controls if "copy" in one]


async def test_a_message_folds_only_when_the_sidebar_is_full(team, window):
    team.channel.send("ada", "\n".join(f"Finding {number}." for number in range(25)), to="bob")
    await window.sees("Finding 24.")
    team.channel.send("bob", "\n".join(f"Reply {number}." for number in range(15)), to="ada")
    await window.sees("Reply 14.", "Finding 9.", "▸ show all")


async def test_the_wide_view_unfolds_and_leaves_the_panes_their_sizes(team, window, probes):
    lines = "\n".join(f"Finding {number}." for number in range(60))
    team.channel.send("ada", f"```python\n{LONG_LINE}\n```\n{lines}", to="bob")
    await window.sees("↪ ", "▸ show all")
    sizes = probes.sizes("ada")
    window.command("v")
    await window.sees(f"│ {LONG_LINE}", "ada → bob")
    assert "1 ada" not in window.screen.text
    window.type("\x1b[F")
    await window.sees("Finding 59.")
    window.type(f"{ESC}typed")
    await window.sees("1 ada", "▸ show all")
    await until(lambda: probes.typed("ada") == b"typed", "the keys")
    window.command("o")
    await window.sees("this window")
    window.type(ESC)
    await window.sees("1 ada", "Conversation")
    assert probes.sizes("ada") == sizes


async def test_the_receipts_of_a_large_channel_take_one_line_that_opens(team, window):
    names = [f"agent{number}" for number in range(12)]
    for name in names:
        team.channel.join(name)
    message = team.channel.send("human", "Hello all").message
    for name in names[:5]:
        team.channel.mark_read(name, [message.id])
    await window.sees("‖ 2 waiting  ✓ 5 read  ○ 7 queued ▸")
    assert "agent3" not in window.screen.text
    await window.click("5 read")
    await window.sees("✓ agent3 read", "○ agent11 queued")
    window.type("d")
    await window.no_longer_sees("agent3")


async def test_a_follow_up_goes_where_the_last_message_went(team, window, attach):
    window.command("m@bob first\rsecond\r")
    await until(lambda: len(sent(team)) == 2, "both messages")
    await window.sees("To bob")
    window.type("@nobody lost\r")
    await window.sees("@nobody lost", "'nobody'")
    window.type("\x15")
    await window.sees("To bob")
    other = await attach()
    await other.sees("To bob")
    await other.close()
    window.type("third\r@all fourth\rfifth\r")
    await until(lambda: len(sent(team)) == 5, "all messages")
    assert [to for to, _ in sent(team)] == ["bob", "bob", "bob", None, None]
    await window.sees("To everyone")


async def test_a_follow_up_goes_to_the_same_agent_unless_it_has_left(team, window):
    team.channel.send("ada", "Which one?")
    await window.sees("Which one?")
    window.command("crThis one\rAnd be quick\r")
    await until(lambda: len(sent(team)) == 3, "both messages")
    assert sent(team)[1:] == [("ada", "This one"), ("ada", "And be quick")]
    await window.click("everyone")
    await window.sees("To everyone")

    window.command("m@bob first\r")
    await window.sees("human → bob")
    await team.agents.remove("bob")
    window.type("second\r")
    await window.sees("bob has left the team", "second")
    assert sent(team)[3:] == [("bob", "first")]


async def test_a_drag_copies_a_messages_lines_as_they_were_written(team, window, probes):
    team.channel.send("ada", f"{SENTENCE}\n```python\n{LONG_LINE}\n```\nThe end", to="bob")
    x, y = await window.place_of("The end")
    window.type(drag(await window.place_of("sentence that"), (x + 2, y)))
    await until(lambda: copied(window), "the copy")
    assert copied(window) == [f"{SENTENCE[2:]}\n{LONG_LINE}\nThe"]

    # A drag that ends over a pane is still the sidebar's, and leaves the keys with the pane.
    window.type(mouse(x + 6, y) + mouse(3, y, 32) + mouse(3, y, end="m") + "k")
    await until(lambda: probes.typed("ada") == b"k", "the key")
    await until(lambda: copied(window)[1:], "the second copy")
    assert copied(window)[1:] == ["The end"]


async def test_a_line_marks_what_came_while_the_user_looked_away(team, window):
    def rows():
        return [
            line.split()[-1]
            for line in window.screen.text.split("\n")
            if "text-" in line or " new ─" in line
        ]

    window.type(FOCUS_IN)
    team.channel.send("ada", "text-seen", to="bob")
    await window.sees("text-seen")
    window.type(FOCUS_OUT)
    await until(lambda: not team.last_look.is_looking, "the look to end")
    team.channel.send("ada", "text-missed", to="bob")
    await window.sees("text-missed", " new ─")
    window.type(FOCUS_IN)
    await until(lambda: team.last_look.is_looking, "the look")
    team.channel.send("ada", "text-watched", to="bob")
    await window.sees("text-watched")
    assert [row[:6] for row in rows()] == ["text-s", "──────", "text-m", "text-w"]
    window.type(FOCUS_OUT + FOCUS_IN)
    await window.no_longer_sees(" new ─")


async def test_a_link_leads_up_to_the_first_new_message(team, attach):
    await start_agents(team, "ada=probe", "bob=probe")
    team.channel.send("ada", "Seen", to="bob")
    await team.supervisor.monitor.refresh()
    connection = TeamConnection(team, PERSON)
    connection.note_look(True)
    connection.note_look(False)
    for number in range(60):
        team.channel.send("ada", f"Missed {number}.", to="human", wake=False)
    await team.supervisor.monitor.refresh()
    window = await attach()
    await window.click("more new messages")
    await window.sees(" new ─", "Missed 0.")


async def test_open_requests_that_do_not_fit_are_counted_and_can_be_listed(team, window):
    for number in range(7):
        team.channel.send("ada", f"Job {number}", to="bob", request=True)
    await window.sees("Open requests (7)")
    await window.click("and 3 more")
    await window.sees("Type to filter", "ada → bob Job 6")
