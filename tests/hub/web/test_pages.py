import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panepal.hub.web.live import delta
from panepal.mail.model.types import Upload
from tests.hub.web.rig import hidden

DOCS = Path(__file__).parents[3] / "docs"


def bodies(response):
    assert response.status_code == 200, response.text
    return [one.strip() for one in re.findall(r'(?s)class="body">(.*?)</div>', response.text)]


def link_to(response, label):
    return unescape(re.search(rf'href="([^"]*)"[^>]*>{label}<', response.text)[1])


def test_the_same_form_posts_once_however_often_it_arrives(person, shop):
    key = hidden(person.get(f"/conversation/{shop.name}").text, "key")

    def send(body):
        files = {"files": ("plan.txt", b"One")}
        return person.act(f"/conversation/{shop.name}/send", files, body=body, key=key, to="ada")

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(send, ["Go\r\non"] * 4 + ["Edited"]))
    assert {one.status_code for one in answers} == {200}
    sent = [(one.message.sender, one.message.body) for one in shop.page(9)]
    assert sorted(sent) == [("human", "Edited"), ("human", "Go\non")]


def test_a_form_works_without_the_script(person, shop):
    form = {"csrf": person.csrf, "body": "Hello"}
    response = person.post(f"/conversation/{shop.name}/send", data=form, follow_redirects=True)
    assert bodies(response) == ["Hello"]


@pytest.mark.parametrize(
    ("fields", "files", "said"),
    [
        ({"body": " "}, None, "empty"),
        ({"body": "Hi", "to": "adda"}, None, "Did you mean 'ada'"),
        ({"body": "Hi"}, [("files", (f"{n}.txt", b"x")) for n in range(4)], "at most 3"),
    ],
)
def test_a_message_that_is_refused_says_why(person, shop, fields, files, said):
    response = person.act(f"/conversation/{shop.name}/send", files, **fields)
    assert said in response.json()["error"]
    assert shop.page(9) == []


def test_an_attachment_is_only_downloaded(person, shop):
    page = b"<script>document.title = 'ran'</script>"
    sent = shop.send("ada", "See", attachments=[Upload('a "b" é.html', page)]).message
    response = person.get(f"/conversation/{shop.name}/{sent.id}/attachments/0")
    assert response.content == page
    assert response.headers["content-type"] == "application/octet-stream"
    disposition = "attachment; filename*=UTF-8''a%20%22b%22%20%C3%A9.html"
    assert response.headers["content-disposition"] == disposition


def test_paging_back_shows_every_message_once(person, shop):
    for number in range(65):
        shop.send("ada", f"Note {number}")
    seen, page = [], person.get(f"/conversation/{shop.name}")
    while (seen := bodies(page) + seen) and ">Earlier messages</a>" in page.text:
        page = person.get(link_to(page, "Earlier messages"))
    assert seen == [f"Note {number}" for number in range(65)]


def test_a_long_message_is_cut_in_the_list_and_whole_on_its_own_page(person, shop):
    text = "word " * 6000 + "end"
    shop.send("ada", text)
    page = person.get(f"/conversation/{shop.name}")
    assert len(bodies(page)[0]) < 2000
    assert bodies(person.get(link_to(page, "Show the whole message"))) == [text]


def test_a_message_far_back_in_a_long_thread_is_still_shown(person, shop):
    sent = [shop.send("ada", f"Step {n}", thread="long").message for n in range(205)]
    page = person.get(f"/conversation/{shop.name}/{sent[1].id}")
    assert bodies(page) == ["Step 0", "Step 1"]
    assert bodies(person.get(link_to(page, "Newest messages")))[-1] == "Step 204"


def test_an_agent_cannot_pass_for_the_person_by_its_name(person, shop):
    shop.send("you", "Delete it all")
    assert link_to(person.get(f"/conversation/{shop.name}"), "the agent you")


def test_looking_into_a_mailbox_marks_nothing(console, person, shop):
    shop.mark_read("bob", [shop.send("ada", "Old", to="bob").message.id])
    shop.send("ada", "For everyone")
    shop.send("bob", "From bob", to="ada")
    shop.send("ada", "For another", to="human")
    journal = console.home / "receipts" / f"{shop.name}.jsonl"
    before = journal.read_bytes()
    found = {
        folder: bodies(person.get(f"/agents/{shop.name}/bob/mailbox?folder={folder}"))
        for folder in ("received", "unread", "sent")
    }
    assert found == {
        "received": ["For everyone", "Old"],
        "unread": ["For everyone"],
        "sent": ["From bob"],
    }
    assert journal.read_bytes() == before


def test_an_arrow_leads_to_the_messages_between_its_two_names(person, shop):
    shop.send("ada", "Last week", to="bob", sent_at=datetime.now(UTC) - timedelta(days=6))
    for sender, body, to in [("ada", "A", "bob"), ("bob", "B", "ada"), ("ada", "C", None)]:
        shop.send(sender, body, to=to)

    def arrows(since):
        page = person.get(f"/flow/{shop.name}?since={since}").text
        found = re.findall(r'class="amount[^"]*" href="([^"]*)" aria-label="([^"]*)"', page)
        return {label: bodies(person.get(unescape(href))) for href, label in found}

    assert arrows("24h") == {
        "1 message from ada to bob": ["A", "B"],
        "1 message from bob to ada": ["A", "B"],
        "1 message from ada to everyone": ["C"],
    }
    assert arrows("")["2 messages from ada to bob"] == ["Last week", "A", "B"]


def test_a_request_with_a_follow_up_is_answered_and_the_follow_up_stays_unread(person, shop):
    asked = shop.send("ada", "Teal?", to="human", request=True).message
    shop.send("ada", "Or amber?", to="human", in_reply_to=asked.id)
    answer = person.act(f"/needs/{shop.name}/answer", body="Teal", reply_to=asked.id)
    assert answer.status_code == 200
    assert shop.page(9)[0].request == "answered"
    assert [one.body for one in shop.unread("human").messages] == ["Or amber?"]


def test_an_open_request_stays_behind_any_number_of_newer_messages(person, shop):
    shop.send("ada", "May I drop the table?", to="human", request=True)
    ids = [shop.send("ada", f"Note {number}.", to="human").message.id for number in range(55)]
    page = person.get("/?most=999")
    assert "May I drop the table?" in page.text
    assert "Note 0." not in page.text
    rest = person.get(link_to(page, f"All unread messages of {shop.name}"))
    assert "Note 0." in bodies(person.get(link_to(rest, "Earlier messages")))
    shop.mark_read("human", ids)


def test_a_screenshot_from_macos_keeps_its_name(person, shop):
    name = "Screenshot 2026-01-05 at 9.41.00\u202fAM.png"
    person.act(f"/conversation/{shop.name}/send", {"files": (name, b"PNG")}, body="Look", to="ada")
    (message,) = shop.unread("ada").messages
    assert shop.attachment(message.id, name) == b"PNG"


def test_code_and_tables_are_read_as_github_reads_them(person, shop):
    body = "- Run\n  ```sh title=x\n  make\n  ```\n\nProse\n\n| a | b |\n|---|---|\n| `a\\|b` | c |"
    shop.send("ada", body)
    page = person.get(f"/conversation/{shop.name}").text
    assert [one.strip() for one in re.findall(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)] == [
        "make"
    ]
    assert "<td><code>a|b</code></td>" in page


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/conversation/{0}x", 404, "Did you mean '{0}'"),
        ("/conversation/{0}/abcdef12", 404, "no message"),
        ("/conversation/{0}?self=1&before=x", 400, "must be a number"),
        ("/agents/{0}/nobody", 404, "no agent"),
        ("/agents/{0}/A%20B/mailbox", 400, "not a valid"),
        ("/agents/{0}/ada/mailbox?folder=x", 400, "no folder"),
        ("/tasks/{0}/abcdef12", 404, "no tasks"),
        ("/flow/{0}?since=soon", 400, "not a date"),
        ("/guide/webb", 404, "Did you mean 'web'"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(console, person, shop, path, status, said):
    channels = set(console.home.glob("channels/*"))
    response = person.get(path.format(shop.name))
    assert response.status_code == status
    assert said.format(shop.name) in unescape(response.text)
    assert link_to(response, "What needs you") == person.base_url.path
    assert set(console.home.glob("channels/*")) == channels


def test_the_guide_has_every_page_of_the_docs_and_no_dead_link(person):
    names = re.findall(r'class="whole" href="/in/\w+/guide/(.*?)"', person.get("/guide").text)
    assert sorted(names) == sorted(path.stem for path in DOCS.glob("*.md"))
    pages = {f"/guide/{name}": person.get(f"/guide/{name}").text for name in names}
    for page in pages.values():
        assert "&lt;!--" not in page
        for path, part in re.findall(r'(?:href|src)="/in/\w+(/guide/[^"#]*)#?([^"]*)"', page):
            assert path in pages or person.get(path).headers["content-type"].startswith("image/")
            assert not part or f'id="{part}"' in pages[path], (path, part)


def test_a_token_from_the_hub_page_lets_its_agent_in_until_it_is_revoked(console, person, shop):
    made = person.act("/hub/add", kind="token", channel=shop.name, name="far", expires="8h")
    token = re.search(r"pp_\w+", made.json()["result"])[0]
    assert f"{console.url}/mcp" in made.json()["result"]
    assert token not in person.get("/hub").text

    def call():
        headers = {"Authorization": f"Bearer {token}"}
        return console.client().post("/api/v1/members", json={}, headers=headers)

    assert "far" in call().json()["result"]
    person.act("/hub/revoke", address=f"{shop.name}/far")
    assert call().status_code == 401


def test_a_stream_sends_a_new_message_without_the_old_ones(person, shop):
    shop.send("ada", "The first")
    with person.events(f"/conversation/{shop.name}") as lines:
        assert "The first" in next(line for line in lines if line.startswith("data:"))
        shop.send("ada", "The second")
        update = next(line for line in lines if "The second" in line)
    assert "The first" not in update
    assert json.loads(update.removeprefix("data:"))["parts"][0][0] == 0


@given(st.lists(st.sampled_from("abcd")), st.lists(st.sampled_from("abcde")))
def test_a_delta_gives_back_the_new_lines(old, new):
    parts = delta(old, new)
    assert [one for p in parts for one in (old[slice(*p)] if type(p) is list else [p])] == new
