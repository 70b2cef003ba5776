import re
import time

import pytest

from panepal.mail.model.types import Upload
from tests.browser.person import Person, expect
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser


def from_the_person(mail):
    return [entry.message for entry in mail.page(99, sender="human")]


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.webkit
def test_questions_from_all_channels_come_live_and_are_answered_in_place(home, mail, person):
    person.sees("Nothing needs you")
    docs = Channel(home, "docs")
    docs.join("writer")
    person.open("/")
    asked = mail.send("ada", "Teal or amber?", to="human", request=True).message
    box = person.card("Teal or amber?").locator("textarea")
    box.fill("Te")
    docs.send("writer", "The draft is ready", to="human")
    expect(person.page).to_have_title("(2) Needs you · panepal")
    expect(box).to_be_focused()
    person.page.keyboard.type("al")
    person.press("Send", person.card("Teal or amber?"))
    expect(person.card("Teal or amber?")).to_have_count(0)
    person.press("Dismiss", person.card("The draft is ready"))
    person.sees("Nothing needs you")
    (answer,) = from_the_person(mail)
    assert (answer.body, answer.recipient, answer.in_reply_to) == ("Teal", "ada", asked.id)
    assert mail.page(9)[0].request == "answered"


def test_the_conversation_is_live_with_states_threads_search_files_and_pause(mail, person):
    person.follow("Conversation")
    mail.send("ada", "The export is slow", attachments=[Upload("trace.html", b"<b>trace</b>")])
    with person.page.expect_download() as download:
        person.page.get_by_role("link", name="trace.html").click()
    assert download.value.suggested_filename == "trace.html"
    assert download.value.path().read_bytes() == b"<b>trace</b>"

    person.page.get_by_role("combobox").select_option("bob")
    person.page.get_by_label("Request").check()
    file = {"name": "plan.txt", "mimeType": "text/plain", "buffer": b"Step one"}
    person.page.get_by_label("Attach").set_input_files(file)
    expect(person.write("Please profile it")).to_have_value("")
    expect(person.card("Please profile it")).to_contain_text("waiting for bob")
    (sent,) = from_the_person(mail)
    assert (sent.recipient, sent.is_request) == ("bob", True)
    assert mail.attachment(sent.id, "plan.txt") == b"Step one"
    mail.mark_read("bob", [sent.id])
    expect(person.card("Please profile it")).to_contain_text("read by bob")

    person.press("Pause")
    person.sees("Paused.")
    assert mail.overview().pause
    person.open("/")
    person.sees("shop is paused.")
    person.press("Unpause")
    expect(person.page.get_by_text("shop is paused.")).to_be_hidden()
    assert not mail.overview().pause
    person.follow("Conversation")

    person.follow("Reply", person.card("The export is slow"))
    person.write("Since when?")
    person.sees_messages("The export is slow", "Since when?")
    assert from_the_person(mail)[-1].recipient == "ada"

    person.follow("Back to the conversation")
    person.page.get_by_role("searchbox").fill("profile")
    person.page.keyboard.press("Enter")
    person.sees_messages("Please profile it")


@pytest.mark.webkit
def test_new_messages_move_the_page_only_for_someone_at_its_end(mail, person):
    for number in range(30):
        mail.send("ada", f"Note {number}.")
    person.open("/conversation/shop")
    mail.send("ada", "The newest")
    expect(person.card("The newest")).to_be_in_viewport(ratio=1)
    person.page.evaluate("scrollTo(0, 0)")
    mail.send("ada", "A later one")
    expect(person.card("A later one")).to_be_attached()
    expect(person.card("Note 0.")).to_be_in_viewport()
    person.press("New messages")
    expect(person.card("A later one")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.webkit
def test_a_page_that_loses_its_link_says_so_catches_up_and_keeps_the_draft(console, mail, person):
    person.open("/conversation/shop")
    console.kill()
    person.sees("No connection")
    mail.send("ada", "While you were away")
    box = person.write("My draft")
    person.sees("Your text is kept")
    console.start()
    person.sees_messages("While you were away")
    expect(person.page.get_by_text("No connection")).to_be_hidden()
    expect(box).to_have_value("My draft")

    person.lose_next_answer()
    person.press("Send")
    person.sees_messages("While you were away", "My draft")
    person.page.reload()
    expect(box).to_have_value("My draft")
    person.page.get_by_role("button", name="Send").dblclick()
    expect(box).to_have_value("")
    assert [one.body for one in from_the_person(mail)] == ["My draft"]

    # The same words, written again, are a message of their own.
    person.write("My draft")
    wait_for(lambda: len(from_the_person(mail)) == 2, "the second message")


@pytest.mark.parametrize("size", ["phone"])
def test_flow_and_the_directory_lead_to_mailboxes_and_messages(mail, person):
    mail.join("bob", offers=["SQL"], charter="Keeps the database.")
    mail.send("ada", "To bob", to="bob")
    person.follow("Flow")
    person.follow("Hour")
    mail.send("bob", "To ada", to="ada")
    person.follow("1 message from bob to ada")
    person.sees_messages("To bob", "To ada")
    person.page.go_back()
    with person.page.expect_navigation():
        person.page.get_by_label("Mailbox: bob").locator("circle").click(force=True)
    person.sees_messages("To bob")
    assert [one.body for one in mail.unread("bob").messages] == ["To bob"]

    person.follow("Agents")
    person.follow("Directory")
    person.page.get_by_role("searchbox").fill("sql")
    person.page.keyboard.press("Enter")
    expect(person.main.locator("article")).to_have_text([re.compile("Keeps the database")])


@pytest.mark.parametrize("size", ["desktop"])
def test_tokens_invitations_and_logins_are_managed_on_the_hub_page(mail, person):
    person.context.grant_permissions(["clipboard-read", "clipboard-write"])
    person.follow("Hub")

    def make(name, button):
        person.page.get_by_label("Agent's name").fill(name)
        person.press(button)

    def copied(name):
        person.press(f"Copy {name}")
        person.sees("Copied.")
        return person.page.evaluate("navigator.clipboard.readText()")

    make("human", "Make a token")
    person.sees("'human' is a reserved name")
    make("far", "Make a token")
    assert re.match(r"claude mcp add-json .*8737/mcp.*Bearer pp_\w+", copied("claude"))
    make("laptop", "Make an invitation")
    assert re.fullmatch(r"panepal join http://127.0.0.1:8737 [\w-]+", copied("join"))
    listed = person.page.locator("#tokens li")
    person.press("Revoke", listed.filter(has_text="shop/far"))
    expect(listed).to_have_text([re.compile("shop/laptop invitation")])
    assert "shop/far" not in panepal("token", "list").stdout

    person.main.get_by_role("link", name="Guide").click()
    person.page.get_by_role("link", name="The console").click()
    person.sees("Anyone who is logged in can direct agents")
    person.follow("Hub")
    person.press("Log out")
    person.sees("Log in with a link")
    assert person.context.cookies() == []


@pytest.mark.parametrize("size", ["desktop"])
def test_a_workspace_is_added_connected_and_disconnected(browser, size, home, console, person):
    person.follow("Hub")
    person.follow("Workspaces")
    person.page.get_by_label("New workspace").fill("north")
    person.press("Add the workspace")
    person.sees("panepal web link --workspace north")
    north = home / "workspaces/north"
    Channel(north, "billing").join("nora", public=True, charter="Knows the taxes.")
    person.press("Make a code for them")
    person.sees("A code that connects to default")
    with Person(browser, size, console, north) as guest:
        guest.open("/workspaces")
        guest.page.get_by_label("Their code").fill(person.page.locator(".copy code").inner_text())
        guest.press("Connect")
        guest.sees("Connected to default.")
        person.open("/directory")
        expect(person.card("Knows the taxes.")).to_contain_text("north:billing")
        person.open("/workspaces")
        guest.press("Disconnect")
        guest.sees("There are none.")
        person.sees("There are none.")
    person.open("/directory")
    person.sees("No agents yet")


def test_many_tabs_in_the_background_do_not_use_up_the_browsers_connections(browser, console, mail):
    hide = """Object.defineProperty(document, "hidden", { value: true });
        document.dispatchEvent(new Event("visibilitychange"))"""
    with Person(browser, "desktop", console) as person:
        for _ in range(7):
            person.page.evaluate(hide)
            person.page = person.context.new_page()
            person.open("/")
        person.page.evaluate(hide)
        mail.send("ada", "Still there?", to="human")
        expect(person.page).to_have_title("(1) Needs you · panepal")


@pytest.mark.parametrize("size", ["desktop"])
def test_a_deleted_message_leaves_the_open_page(mail, person):
    asked = mail.send("ada", "Which password?", to="human").message
    pasted = mail.send("human", "It is hunter2", in_reply_to=asked.id).message
    for gone, left in ((pasted, "Which password?"), (asked, "has been deleted")):
        person.open(f"/conversation/{mail.name}/{asked.id}")
        person.press("Delete", person.card(gone.body))
        expect(person.card(gone.body)).to_have_count(0)
        person.sees(left)
    assert mail.page(9) == []


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.parametrize("has_arrived", [True, False])
@pytest.mark.webkit
def test_a_send_that_a_reload_cuts_off_goes_once_with_its_file(mail, person, has_arrived):
    person.open("/conversation/shop")
    file = {"name": "plan.txt", "mimeType": "text/plain", "buffer": b"Step one"}
    person.page.get_by_label("Attach").set_input_files(file)
    person.lose_next_answer(has_arrived)
    box = person.write("The plan")
    person.sees("Your text is kept")
    wait_for(lambda: person.page.evaluate("storedFiles((store) => store.count())"), "the copy")
    person.page.reload()
    expect(person.page.locator(".attach")).to_have_text("plan.txt")
    person.press("Send")
    expect(box).to_have_value("")
    (sent,) = from_the_person(mail)
    assert mail.attachment(sent.id, "plan.txt") == b"Step one"


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.webkit
def test_typing_does_not_move_a_long_page(mail, person):
    for number in range(30):
        mail.send("ada", f"Note {number}.")
    person.open("/conversation/shop")
    person.main.locator("textarea").focus()
    person.page.evaluate("scrollTo(0, 300)")
    person.page.keyboard.type("One\nand two")
    assert person.page.evaluate("scrollY") == 300


@pytest.mark.parametrize("size", ["phone"])
def test_a_second_tap_on_dismiss_takes_no_other_entry_and_the_first_can_be_undone(mail, person):
    for text in ("First", "Second"):
        mail.send("ada", text, to="human")
    person.open("/")
    first, second = (
        person.card(text).get_by_role("button", name="Dismiss") for text in ("First", "Second")
    )
    expect(second).to_be_enabled()
    person.page.clock.install(time=(now := time.time()))
    person.page.clock.pause_at(now + 60)
    first.click()
    expect(first).to_be_hidden()
    expect(second).to_be_disabled()
    person.press("Undo")
    expect(first).to_be_visible()
    assert len(mail.unread("human").messages) == 2
