"""Who gets in, and what a page that is not the console's own can do."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest
import segno
from ptyprocess import PtyProcess

from panepal.hub.tokens import Grant, Tokens
from panepal.hub.web import logins as login_files
from panepal.hub.web.logins import Logins
from panepal.hub.web.pages import ROUTES
from panepal.mail.model.types import Upload
from panepal.terminal import Terminal, capture
from tests.hub.rig import RunningHub
from tests.hub.web.rig import Client, RunningConsole
from tests.support.command import PANEPAL, panepal
from tests.support.teams import shows

CHANGES = [route for route in ROUTES if route.method == "POST"]


@pytest.fixture
def paths(shop):
    """Gives a route's path, for things that exist."""
    sent = shop.send("ada", "The plan", to="human", attachments=[Upload("a.txt", b"The plan")])
    parts = {"channel": shop.name, "id": sent.message.id, "name": "ada", "place": "0"}
    return lambda route: route.path.format(**parts)


def files_of(home):
    kept = (path for path in home.rglob("*") if path.suffix in (".json", ".jsonl"))
    return {path: path.read_bytes() for path in kept}


def expired(console, client, shop):
    secret = dict(client.cookies).popitem()[1]
    path = Logins(console.home).find(secret).path
    path.write_text(json.dumps(json.loads(path.read_text()) | {"created": 1, "expires": 2}))


def revoked(console, client, shop):
    logins = Logins(console.home)
    logins.revoke(logins.find(dict(client.cookies).popitem()[1]).id)


def absent(console, client, shop):
    client.cookies.clear()


def an_agents_token(console, client, shop):
    token = Tokens(console.home).add(Grant(shop.name, "ada", None, time.time(), None))
    name = dict(client.cookies).popitem()[0]
    client.cookies.clear()
    client.headers |= {"Authorization": f"Bearer {token}", "Cookie": f"{name}={token}"}
    assert client.post(f"{console.url}/api/v1/members", json={}).status_code == 200
    assert client.log_in(f"{console.url}/login?code={token}").status_code == 401
    client.base_url = console.url + login_files.login_path(token)
    client.csrf = login_files.csrf_token(token)


@pytest.mark.parametrize("spoil", [absent, expired, revoked, an_agents_token])
def test_every_route_gives_nothing_without_a_login(console, person, shop, paths, spoil):
    assert "The plan" in person.get("/").text + person.get(f"/conversation/{shop.name}").text
    spoil(console, person, shop)
    before, pages = files_of(console.home), set()
    for route in ROUTES:
        if route.method == "POST":
            response = person.act(paths(route), body="Hello", channel=shop.name, name="new")
            assert (response.status_code, list(response.json())) == (401, ["error"]), route
            continue
        for accept in ("text/html", "text/event-stream", "*/*"):
            response = person.get(paths(route), headers={"Accept": accept})
            assert response.status_code == 401, route
            pages.add(response.text)
    (page,) = pages
    assert "panepal web link" in page
    assert not re.search(f"{shop.name}|The plan|csrf", page)
    assert files_of(console.home) == before


def test_a_link_works_once_and_gives_a_cookie_that_scripts_cannot_read(console):
    link = console.link()
    with ThreadPoolExecutor(4) as pool:
        tries = list(pool.map(lambda _: console.client().log_in(link), range(4)))
    assert sorted(one.status_code for one in tries) == [303, 401, 401, 401]
    (cookie,) = [one.headers["set-cookie"] for one in tries if "set-cookie" in one.headers]
    assert {"HttpOnly", "SameSite=lax", "Max-Age=3600"} <= set(cookie.split("; "))
    stored = repr(files_of(console.home))
    assert link.rpartition("=")[2] not in stored
    assert re.search("=(.*?);", cookie)[1] not in stored


def test_a_link_lapses_after_five_minutes(console, monkeypatch):
    now = time.time()
    links = {}
    for age in (200, 310):
        monkeypatch.setattr(login_files.time, "time", lambda age=age: now - age)
        links[age] = console.link()
    monkeypatch.undo()
    assert "has expired" in console.client().get(links[310]).text
    assert "has expired" in console.client().log_in(links[310]).text
    assert console.client().log_in(links[200]).status_code == 303


def test_fetching_a_link_spends_nothing(console):
    link = console.link()
    for method in ("GET", "HEAD", "GET"):
        preview = console.client().request(method, link, follow_redirects=True)
        assert (preview.status_code, "set-cookie" in preview.headers) == (200, False)
    assert console.client().log_in(link).status_code == 303


def test_a_cookie_is_tied_to_a_path_that_only_its_browser_learns(console, person):
    (cookie,) = person.cookies.jar
    assert cookie.path == person.base_url.path != console.log_in().base_url.path
    stranger = console.client()
    for path in ("/", "/hub", "/login", "/in", "/in/0"):
        answer = stranger.get(path)
        assert cookie.path.rstrip("/") not in f"{answer.headers} {answer.text}"


def test_a_cookie_for_the_whole_host_is_replaced_and_then_opens_nothing(console, person):
    secret = dict(person.cookies).popitem()[1]
    path = Logins(console.home).find(secret).path
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 1}))
    assert person.get("/").status_code == 401
    name = f"panepal-{sha256(os.fsencode(console.home.resolve())).hexdigest()[:8]}"
    browser = console.client()
    browser.cookies.set(name, secret, "127.0.0.1")
    assert browser.get("/", headers={"Accept": "text/event-stream"}).status_code == 401
    page = browser.get("/directory?q=tax", follow_redirects=True)
    assert (page.status_code, page.url.params["q"]) == (200, "tax")
    assert name not in browser.cookies
    assert console.client(Cookie=f"{name}={secret}").get("/").status_code == 401


def test_revoking_a_login_names_what_it_let_in_and_the_command_that_ends_that(console, shop):
    def web(*words):
        return panepal("web", *words, "--home", console.home)

    other, thief = console.log_in(), console.log_in()
    id = json.loads(web("list", "--json").stdout)[-1]["id"]
    other.act("/hub/add", channel=shop.name, name="honest")
    thief.act("/hub/add", channel=shop.name, name="far")
    invited = thief.act("/hub/add", channel=shop.name, name="guest", kind="invitation")
    assert Tokens(console.home).trade(re.search(r"panepal join \S+ ([\w-]+)", invited.text)[1])
    commands = re.findall("run: panepal (.*)", web("revoke", id).stderr)
    assert len(commands) == 2
    for command in commands:
        panepal(*shlex.split(command))
    left = [one.grant for one in Tokens(console.home).tokens() if one.grant.channel == shop.name]
    assert [grant.name for grant in left] == ["honest"]
    notice = console.log_in().act("/hub/logins/revoke", id=left[0].login).json()["notice"]
    assert f"{shop.name}/honest" in notice
    assert f"{shop.name}/honest" in json.loads(web("revoke", "all", "--json").stdout)["tokens"]


def test_every_change_needs_the_csrf_token_of_that_login(console, person, paths):
    other, before = console.log_in(), files_of(console.home)
    for route in CHANGES:
        for token in ("", other.csrf, "é"):
            response = person.act(paths(route), csrf=token, body="Hello")
            assert "did not come from this login" in response.json()["error"], route
            assert response.status_code == 403
    assert files_of(console.home) == before


def test_steering_agents_and_tasks_needs_control(person, paths):
    answers = {route.path: person.act(paths(route)) for route in CHANGES}
    refused = [path for path, one in answers.items() if "--control" in one.text]
    steering = {path for path in answers if path.startswith(("/agents/", "/tasks/", "/assign/"))}
    allowed = {path.rpartition("/")[2] for path in steering.difference(refused)}
    assert allowed == {"comment", "send-comments", "seen", "seen-file", "approve"}
    assert steering.issuperset(refused)
    assert {answers[path].status_code for path in refused} == {403}


def test_no_response_allows_inline_script_or_anything_from_elsewhere(person, paths):
    pages = [paths(route) for route in ROUTES if route.method == "GET"]
    for path in (*pages, "/guide/web", "/login", "/nowhere", "/static/console.js"):
        response = person.get(path)
        rules = [rule.split() for rule in response.headers["content-security-policy"].split(";")]
        assert rules[0] == ["default-src", "'none'"]
        assert {source for rule in rules for source in rule[1:]} <= {"'none'", "'self'"}
        assert response.headers["x-content-type-options"] == "nosniff"


def test_the_console_alone_keeps_the_hubs_rules_and_serves_no_agent(home):
    with RunningConsole(home) as console:
        assert console.url.startswith("http://127.0.0.1:")
        client = console.client()
        assert client.get(console.first_link, headers={"Host": "other.test"}).status_code == 421
        assert client.log_in(console.first_link).status_code == 303
        assert client.get("/", headers={"Origin": "http://other.test"}).status_code == 403
        token = Tokens(home).add(Grant("shop", "ada", None, time.time(), None))
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        assert client.post("/api/v1/members", json={}, headers=headers).status_code == 404
        taken = panepal("web", "--port", console.port, check=False)
        assert (taken.returncode, "'panepal web link'" in taken.stderr) == (1, True)
        with client.events("/") as lines:
            assert next(lines) == "event: main"
            console.process.send_signal(signal.SIGTERM)
            assert "event: logged-out" not in list(lines)
        assert console.process.wait(60) == 0


def test_over_tls_the_cookie_is_secure(home, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with RunningConsole(home, "web", "--cert", cert, "--key", key) as console:
        response = Client(verify=False, trust_env=False).log_in(console.first_link)
    assert "Secure" in response.headers["set-cookie"].split("; ")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("web --host 0.0.0.0", "Plain HTTP"),
        ("web --expires 31d", "more than 0 seconds"),
        ("web revoke", "revoke ID|all"),
        ("web link --control", "the whole console"),
        ("serve --control", "Add --web"),
    ],
)
def test_a_wrong_command_gets_one_line(words, said):
    done = panepal(*words.split(), check=False)
    assert (done.returncode, done.stderr.count("\n"), done.stdout) == (2, 1, "")
    assert said in done.stderr


def test_logins_are_listed_and_revoking_one_ends_its_open_page(console, shop):
    def web(*words, **options):
        return panepal("web", *words, "--home", console.home, **options)

    phone = console.client(**{"User-Agent": "Mozilla/5.0 (iPhone; like Mac OS X) Safari/604.1"})
    phone.log_in(web("link", "--expires", "2h").stdout.strip())
    login = json.loads(web("list", "--json").stdout)[-1]
    assert login["browser"] == "Safari on iPhone"
    with phone.events(f"/conversation/{shop.name}") as lines:
        assert next(lines) == "event: main"
        web("revoke", login["id"])
        shop.send("ada", "After the end")
        rest = list(lines)
    assert "event: logged-out" in rest
    assert "After the end" not in "".join(rest)
    assert web("revoke", login["id"], check=False).returncode == 3
    unused = console.link()
    web("revoke", "all")
    assert console.client().get(unused).status_code == 401


def test_a_terminal_gets_a_qr_code_of_the_link(console):
    argv = [PANEPAL, "web", "link", "--home", str(console.home)]
    process, terminal = PtyProcess.spawn(argv, dimensions=(50, 200)), Terminal(200, 50)
    with pytest.raises(EOFError):
        while True:
            terminal.feed(process.read())
    *picture, _, link = capture(terminal).rstrip().split("\n")
    wanted = [[not dark for dark in row] for row in segno.make(link).matrix_iter(border=2)]
    halves = [[one in half for one in row] for row in picture for half in ("█▀", "█▄")]
    assert halves[: len(wanted)] == wanted


def test_a_harnesss_pane_cannot_ask_for_a_link(home, project):
    commands = ("web link --url http://127.0.0.1:8738", "web --port 0", "serve --web --port 0")
    script = "".join(f"env -u PANEPAL_NAME {PANEPAL} {one}; echo status $?; " for one in commands)
    (home / "harnesses").mkdir(parents=True)
    harness = f"command = {json.dumps(['sh', '-c', script + 'echo over; cat'])}"
    (home / "harnesses/asker.toml").write_text(harness)
    try:
        panepal("asker", "--detach")
        shows("asker", "over")
        screen = panepal("capture", "asker").stdout
    finally:
        panepal("stop")
    assert (screen.count("Only the user may"), screen.count("status 1")) == (3, 3)
    assert not list(home.glob("hub/links/*"))


def test_a_hub_with_no_console_tells_a_browser_how_to_get_one(home):
    with RunningHub(home) as hub, Client(base_url=hub.url, trust_env=False) as client:
        page = client.get("/", headers={"Accept": "text/html"})
        assert (page.status_code, "panepal serve --web" in page.text) == (404, True)
        assert client.get(re.search(r'stylesheet" href="(.*?)"', page.text)[1]).status_code == 200
        assert "MCP is at /mcp" in client.get("/").json()["error"]
