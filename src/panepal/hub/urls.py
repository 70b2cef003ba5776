"""A hub's URLs, and the lines that connect a harness to it."""

import ipaddress
import re
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from panepal.errors import BadInput, PanepalError
from panepal.jsonfile import read_json, write_json
from panepal.project_homes import trusted_path
from panepal.tomlfile import read_toml

DEFAULT_PORT = 8737
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"
API = "/api/v1/"
A2A = "/a2a"
AGENT_CARD = "/.well-known/agent-card.json"
OWN_CHANNEL = "-"
"""In an A2A path, this stands for the channel of the caller's token."""

_HUB_FILE = "url.json"
_PLAIN = re.compile(r"[A-Za-z0-9:/._~%\[\]-]+")


def ip_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = ip_of(host)
    return address.is_loopback if address else host.lower() == "localhost"


def host_of(url: str) -> str:
    """In lower case, and empty if there is none."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def is_in_the_clear(url: str) -> bool:
    return url.startswith("http:") and not is_loopback(host_of(url))


def join_command(url: str, code: str) -> str:
    words = ["panepal", "join", url, code]
    if is_in_the_clear(url):
        words.append("--insecure-http")
    return shlex.join(words)


def check_url(text: str) -> str:
    """The hub's base URL. A path stays, for a hub behind a proxy, but not a final /mcp."""
    text = text.strip()
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    # What was typed is not shown, as it may be a token or a code in the wrong place.
    if not is_valid or not _PLAIN.fullmatch(text):
        raise BadInput(
            f"That is not a hub's URL. Write it like {DEFAULT_URL} or https://NAME:PORT."
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/mcp')}"


def remember_url(home: Path, url: str, file: str = _HUB_FILE) -> None:
    write_json(trusted_path(home, "hub") / file, {"url": url})


def remembered_url(home: Path, file: str) -> str | None:
    path = trusted_path(home, "hub") / file
    with suppress(PanepalError):  # The next start writes the file again.
        return read_json(path, lambda document: check_url(document["url"]))
    return None


def last_url(home: Path) -> str:
    """Where this home's hub was last served."""
    return remembered_url(home, _HUB_FILE) or DEFAULT_URL


def setup_lines(url: str, token: str) -> dict[str, str]:
    """By harness. A checked URL has no character that needs escaping inside quotes."""
    templates = read_toml(Path(__file__).with_name("setup.toml")).as_written
    return {
        harness: line.strip().replace("{url}", f"{check_url(url)}/mcp").replace("{token}", token)
        for harness, line in templates.items()
    }
