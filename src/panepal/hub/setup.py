"""What to paste on the other machine."""

import json
import shlex
import tomllib
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from panepal.hub.urls import DEFAULT_URL
from panepal.paths import write_private_file


def remember_url(home: Path, url: str) -> None:
    write_private_file(home / "hub" / "url.json", json.dumps({"version": 1, "url": url}).encode())


def last_url(home: Path) -> str:
    """Where this home's hub was last served."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((home / "hub" / "url.json").read_bytes())["url"])
    return DEFAULT_URL


def setup_lines(url: str, token: str) -> dict[str, str]:
    """By harness. `json` is the form that most editors take."""
    templates = tomllib.loads((files(__package__) / "setup.toml").read_text("utf-8"))
    values = {"url": shlex.quote(f"{url}/mcp"), "token": token}
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    lines = {harness: line.format(**values) for harness, line in templates.items()}
    return lines | {"json": json.dumps({"mcpServers": {"panepal": server}})}
