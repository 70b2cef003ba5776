import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.browser.person import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def dev_server():
    """Another server on the console's host, which keeps the headers that it gets."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.heard.append(str(self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"The shop")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("size", ["desktop"])
def test_a_dev_server_on_the_same_host_gets_no_cookie_and_no_path(person, dev_server):
    for path in ("/", "/in/", "/hub"):
        person.open("/")
        address = f"http://127.0.0.1:{dev_server.server_port}{path}"
        person.page.evaluate("address => { location = address }", address)
        person.sees("The shop")
        assert person.page.evaluate("localStorage.length") == 0
    heard = "".join(dev_server.heard).lower()
    assert "host:" in heard
    assert "cookie" not in heard
    assert person.url.rpartition("/")[2] not in heard


@pytest.mark.parametrize("size", ["desktop"])
def test_a_plain_address_and_a_used_link_lead_to_the_browsers_login(mail, console, person):
    page = person.page
    page.goto(f"{console.url}/directory?q=ada#top", wait_until="commit")
    expect(page).to_have_url(f"{person.url}/directory?q=ada#top")
    page.goto(f"{console.url}/login?code=used", wait_until="commit")
    expect(page).to_have_url(f"{person.url}/")
    person.open("/hub")
    person.press("Log out")
    person.sees("Log in with a link")
    page.goto(console.url)
    person.sees("Log in with a link")
    expect(page).to_have_url(f"{console.url}/")
    page.goto(console.link())
    person.press("Log in")
    person.wait_until_live()
