import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from panepal import locks
from panepal.mail.store.layout import Layout
from tests.hub.rig import response_on
from tests.support.waiting import wait_for

NAMES = [f"far{number}" for number in range(30)]


@pytest.fixture
def tokens(hub, shop):
    return {name: hub.token(f"{shop.name}/{name}") for name in NAMES}


def bodies_on(connection):
    result = json.loads(response_on(connection).partition("\n\n")[2])["result"]
    return [message["body"] for message in result["structuredContent"]["messages"]]


def test_each_waiter_gets_every_message_once_and_in_order(hub, shop, tokens):
    def read_all(token):
        bodies = []
        while "end" not in bodies:
            bodies += [each["body"] for each in hub.tool(token, "wait_for_message")["messages"]]
        return bodies

    to_all = [str(number) for number in range(10)]
    with ThreadPoolExecutor(len(NAMES)) as pool:
        readers = [pool.submit(read_all, token) for token in tokens.values()]
        wait_for(lambda: hub.is_watching(shop.name), "the waits to begin")
        for body in to_all:
            shop.send("local", body)
            shop.send("local", f"work {body}", to="any")
        shop.send("local", "end")
        got = [reader.result() for reader in readers]
    for bodies in got:
        assert [body for body in bodies if "work" not in body] == [*to_all, "end"]
    work = Counter(body for bodies in got for body in bodies if "work" in body)
    assert work == {f"work {body}": 1 for body in to_all}
    wait_for(lambda: len(hub.receipts(shop.name)) == sum(map(len, got)), "the receipts")


def test_waiters_share_a_message_but_each_keeps_its_own_mail_and_limit(hub, shop, tokens):
    shop.pause("Wait.")
    for body, to in (("One", None), ("Only yours", "far0"), ("Two", None)):
        shop.send("local", body, to=to)
    waits = {name: hub.start_wait(token) for name, token in tokens.items() if name != "far1"}
    waits["far1"] = hub.start_wait(tokens["far1"], limit=1)
    assert hub.tool(tokens["far2"], "wait_for_message", timeout=0)["timed_out"]
    shop.unpause()
    got = {name: bodies_on(connection) for name, connection in waits.items()}
    assert (got.pop("far0"), got.pop("far1")) == (["One", "Only yours", "Two"], ["One"])
    assert list(got.values()) == [["One", "Two"]] * 28
    wait_for(lambda: len(hub.receipts(shop.name)) == 60, "the receipts")
    assert [one.body for name in NAMES for one in shop.unread(name).messages] == ["Two"]


def test_two_waits_under_one_name_do_not_get_the_same_message(hub, shop, token):
    shop.pause("Wait.")
    shop.send("local", "First", to="far")
    waits = [hub.start_wait(token) for _ in range(2)]
    wait_for(lambda: hub.is_watching(shop.name), "the waits to begin")
    shop.unpause()
    wait_for(lambda: hub.receipts(shop.name), "the receipt")
    shop.send("local", "Second", to="far")
    assert sorted(map(bodies_on, waits)) == [["First"], ["Second"]]


def test_those_that_hang_up_behind_the_lock_keep_their_mail(hub, shop, tokens):
    shop.send("local", "For all")
    with locks.holding(Layout(hub.home, shop.name).write_lock):
        waits = [hub.start_wait(token) for token in tokens.values()]
        assert hub.post("/health", None).status_code == 200
        for connection in waits[::2]:
            connection.close()
        assert hub.post("/health", None).status_code == 200
    assert {tuple(bodies_on(connection)) for connection in waits[1::2]} == {("For all",)}
    for name in NAMES[::2]:
        assert bodies_on(hub.start_wait(tokens[name])) == ["For all"]


def test_mail_that_could_not_be_reserved_stays_unread(hub, shop, token):
    shop.send("local", "Kept", to="far")
    # The reader's lock cannot be made while a folder stands where an old one would be removed.
    obstacle = Layout(hub.home, shop.name).locks / "_reader-folder"
    obstacle.mkdir()
    assert "Cannot write" in hub.tool(token, "wait_for_message")
    obstacle.rmdir()
    assert bodies_on(hub.start_wait(token)) == ["Kept"]
