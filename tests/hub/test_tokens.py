import json
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from panepal.harness import load_harnesses
from panepal.hub.tokens import Grant, Tokens
from tests.cli.in_process import panepal
from tests.support.waiting import wait_for


def test_add_prints_the_token_once_and_stores_only_its_hash(home):
    token, *blocks = panepal("token", "add", "Shop/Far").stdout.split("\n\n")
    lines = dict(block.strip("# \n").split("\n") for block in blocks)
    assert lines.keys() - {"json"} <= load_harnesses(home).keys()
    assert len(lines) == 6
    assert all(token in line and "http://127.0.0.1:8737/mcp" in line for line in lines.values())
    assert Tokens(home).find(token).grant.address == "shop/far"
    for path in home.rglob("*"):
        assert token not in path.name
        assert path.is_dir() or token.encode() not in path.read_bytes()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (home / "hub").rglob("*")} == {
        0o600,
        0o700,
    }


def test_list_shows_tokens_and_invitations_without_their_secrets():
    token = json.loads(panepal("token", "add", "a/b", "--expires", "1h", "--json").stdout)["token"]
    code = json.loads(panepal("token", "invite", "a/c", "--allow", "all", "--json").stdout)["code"]
    text = panepal("token", "list", "--json").stdout
    rows = [(e["kind"], e["name"], e["allow"], bool(e["expires_at"])) for e in json.loads(text)]
    assert rows == [("token", "b", [], True), ("invitation", "c", ["all"], True)]
    text += panepal("token", "list").stdout
    assert token not in text
    assert code not in text


def test_a_token_expires(home):
    token = json.loads(panepal("token", "add", "a/b", "--expires", "0.1", "--json").stdout)["token"]
    wait_for(lambda: Tokens(home).find(token) is None, "the token to expire")


def test_revoke_takes_every_token_and_invitation_of_the_name_and_no_other(home):
    tokens, grant = Tokens(home), Grant("a", "b", (), 1, time.time() + 600)
    tokens.add(grant), tokens.add(grant), tokens.add(Grant("a", "c", (), 1, None))
    code = tokens.invite(grant)
    assert json.loads(panepal("token", "revoke", "a/b", "--json").stdout) == {"revoked": 3}
    assert [each.grant.name for each in tokens.tokens()] == ["c"]
    assert tokens.trade(code) is None


def test_of_many_that_race_with_one_code_one_gets_a_token(hub, shop):
    code = hub.invite(f"{shop.name}/far")
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: hub.api(None, "join", code=code.upper()), range(8))
    assert sorted(reply.status_code for reply in replies) == [200] + [401] * 7


def test_an_old_code_gets_nothing_and_a_fresh_one_passes_on_the_lifetime(home):
    tokens = Tokens(home)
    assert tokens.trade(tokens.invite(Grant("a", "b", (), 1, time.time() - 1))) is None
    code = json.loads(panepal("token", "invite", "a/b", "--expires", "1h", "--json").stdout)["code"]
    _, grant = tokens.trade(code)
    assert grant.expires - grant.created == pytest.approx(3600)


@pytest.mark.parametrize("damage", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_a_damaged_token_file_grants_nothing(home, damage):
    token = Tokens(home).add(Grant("a", "b", (), 1, None))
    Tokens(home).find(token).path.write_text(damage)
    assert Tokens(home).find(token) is None


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("token add shop/human", 2, "reserved"),
        ("token add shop/person-at-far", 2, "reserved"),
        ("token add ../far", 2, "not a valid channel"),
        ("token add", 2, "Name the agent"),
        ("token add a/b --expires 0", 2, "more than 0 seconds"),
        ("token revoke a/b", 3, "has no token"),
        ("join 127.0.0.1:1 code", 2, "not a hub's URL"),
        ("join http://hub.invalid code", 2, "--insecure-http"),
        ("join --leave shop", 3, "has not joined"),
        ("serve --host hub.invalid", 2, "--insecure-http"),
        ("serve --port 70000", 2, "at most 65535"),
        ("serve --port 0 --cert missing.pem", 2, "PEM files"),
    ],
)
def test_a_mistake_gets_one_line(words, status, cause):
    result = panepal(*words.split(), check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr
