import ipaddress
import itertools
import json
import select
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx2
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from panepal.cli.hub import serving
from panepal.cli.main import dispatch
from panepal.errors import BadInput
from panepal.hub import protocol
from tests.hub.rig import RunningHub, response_on, tool_call
from tests.support.command import panepal
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = ("--max-body", 1, "--max-rate", 3, "--max-waiting", 2)
    names = ("--allow-host", "hub.example", "--allow-origin", "https://app.example")
    with RunningHub(tmp_path_factory.mktemp("strict") / "home", *limits, *names) as hub:
        yield hub


def test_it_listens_on_loopback_and_reports_its_health(hub):
    sockets = psutil.Process(hub.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert httpx2.get(f"{hub.url}/health", trust_env=False).json() == {"status": "ok"}


def test_a_head_that_never_ends_is_refused(hub):
    with socket.create_connection(("127.0.0.1", hub.port), timeout=60) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * 66_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", ""])
def test_plain_http_on_another_address_needs_its_flag(monkeypatch, host):
    monkeypatch.setattr(serving, "_listen", lambda *_: pytest.fail("it went on to listen"))
    with pytest.raises(BadInput, match="--insecure-http"):
        dispatch(["serve", "--host", host])
    with pytest.raises(pytest.fail.Exception):
        dispatch(["serve", "--host", host, "--insecure-http"])


def test_a_port_in_use_gets_one_line(hub):
    result = panepal("serve", "--port", hub.port, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "already in use" in result.stderr


def test_other_names_and_origins_can_be_allowed(strict):
    headers = {"Host": "hub.example:1", "Origin": "https://app.example"}
    assert strict.post("/health", None, headers=headers).status_code == 200


def test_a_large_body_is_refused_before_it_is_sent(strict):
    token = strict.token("a/large")
    with socket.create_connection(("127.0.0.1", strict.port), timeout=20) as connection:
        head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: 9999999"
        connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(999).startswith(b"HTTP/1.1 413")
    unannounced = strict.post("/mcp", token, content=iter([b" " * 600_000] * 2))
    assert "limit of 1 MiB" in unannounced.json()["error"]


def test_the_rate_is_limited_for_each_token(strict):
    eager, calm = strict.token("a/eager"), strict.token("a/calm")
    # Sent together, they come faster than the limit however long each one takes.
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: strict.api(eager, "members"), range(36)))
    refused = next(reply for reply in replies if reply.status_code != 200)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert "3 requests a second" in refused.json()["error"]
    assert strict.api(calm, "members").status_code == 200
    wait_for(lambda: strict.api(eager, "members").status_code == 200, "the limit to pass")


def test_waiting_calls_are_limited_for_each_token(strict):
    token = strict.token("waits/far")
    waits = [strict.start_wait(token) for _ in range(3)]
    (refused,) = select.select(waits, [], [], 20)[0]
    assert "2 calls waiting" in response_on(refused)
    assert strict.api(token, "changes").status_code == 429
    assert strict.tool(strict.token("waits/other"), "wait_for_message", timeout=0.1)["timed_out"]
    for connection in waits:
        connection.close()

    def can_wait():
        reply = strict.post("/mcp", token, tool_call("wait_for_message", timeout=0.1))
        return "timed_out" in reply.text

    wait_for(can_wait, "the closed waits to be given back", timeout=20)


def test_sigterm_answers_waiting_calls_and_ends_cleanly(tmp_path):
    with RunningHub(tmp_path / "home") as hub:
        token = hub.token("shop/far")
        hub.api(token, "arrive", holder="h")
        waiting = hub.start_wait(token)
        wait_for(lambda: hub.is_watching("shop"), "the wait to begin")
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{hub.url}/api/v1/changes"
        with httpx2.stream("POST", url, headers=headers, trust_env=False, timeout=60) as stream:
            hub.process.terminate()
            assert stream.read().endswith(protocol.AGAIN)
        assert '"timed_out":true' in response_on(waiting)
        assert hub.process.wait(60) == 0
    assert len(hub.log.read_text().splitlines()) == 2
    assert not list(hub.home.glob("locks/shop/*.pid"))


def test_kill_9_under_load_loses_no_acknowledged_message(tmp_path):
    acknowledged, received, done = [], set(), threading.Event()

    def keep_calling(token, call):
        """Each call is repeated until it is answered, as a client with a key would."""
        with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as client:
            for number in itertools.count():
                while not done.is_set():
                    try:
                        reply = client.post(f"{hub.url}/mcp", json=call(number), timeout=60)
                    except httpx2.TransportError:
                        done.wait(0.1)
                        continue
                    yield reply.json()["result"]["structuredContent"]
                    break
                else:
                    return

    def write(token):
        def call(number):
            return tool_call("send_message", body=str(number), key=str(number), to="reader")

        for result in keep_calling(token, call):
            acknowledged.append(result["id"])

    def read(token):
        for result in keep_calling(token, lambda _: tool_call("wait_for_message", timeout=1)):
            received.update(message["id"] for message in result["messages"])

    with RunningHub(tmp_path / "home", "--max-rate", 10_000) as hub, ThreadPoolExecutor(5) as pool:
        work = [pool.submit(read, hub.token("shop/reader"))]
        work += [pool.submit(write, hub.token(f"shop/writer{number}")) for number in range(4)]
        try:
            for is_last in (False, False, True):
                goal = len(acknowledged) + 25
                wait_for(lambda goal=goal: len(acknowledged) >= goal, "load")
                if not is_last:
                    hub.kill()
                    hub.start()
        finally:
            done.set()
        for each in work:
            each.result()
    shop = hub.channel("shop")
    stored = [entry.message for entry in shop.page(limit=10**6)]
    assert set(acknowledged) <= {message.id for message in stored}
    assert len({(message.sender, message.body) for message in stored}) == len(stored)
    assert set(acknowledged) <= received | {each.id for each in shop.unread("reader").messages}


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test hub")])
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    span = now - timedelta(days=1), now + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *span)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return folder / "cert.pem", folder / "key.pem"


def test_tls_serves_mcp_and_a_machine_that_trusts_the_certificate(tmp_path):
    cert, key = write_certificate(tmp_path)
    with RunningHub(tmp_path / "home", "--cert", cert, "--key", key) as hub:
        trust = ssl.create_default_context(cafile=cert)
        info = hub.post("/mcp", hub.token("shop/ada"), tool_call("channel_info"), verify=trust)
        assert info.json()["result"]["structuredContent"]["sender"] == "ada"
        _, *line = hub.command("token", "invite", "shop/far").stdout.split()
        assert line[1].startswith("https://")
        assert "--ca FILE" in panepal(*line, check=False).stderr
        panepal(*line, "--ca", cert)
        assert json.loads(panepal("send", "Over TLS", "--json").stdout)["sender"] == "far"


def test_sigterm_with_half_sent_requests_is_a_quiet_exit(tmp_path):
    with RunningHub(tmp_path / "home") as hub, ExitStack() as connections:
        token = hub.token("shop/far")
        head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: 99"
        for number in range(100):
            path = ("/mcp", "/api/v1/send", "/api/v1/join")[number % 3]
            half = f"POST {path} {head}" + "\r\n\r\n{" * (number % 4 > 0)
            connection = socket.create_connection(("127.0.0.1", hub.port))
            connections.enter_context(connection).sendall(half.encode())
        assert hub.post("/health", None).status_code == 200
        hub.process.terminate()
        assert hub.process.wait(60) == 0
    assert len(hub.log.read_text().splitlines()) == 2
