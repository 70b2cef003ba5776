"""What to paste on the other machine."""

import json
from contextlib import suppress
from pathlib import Path

from panepal.hub.urls import DEFAULT_URL, check_url
from panepal.paths import write_private_file
from panepal.project_homes import trusted_path
from panepal.tomlfile import read_toml


def remember_url(home: Path, url: str) -> None:
    write_private_file(
        trusted_path(home, "hub") / "url.json", json.dumps({"version": 1, "url": url}).encode()
    )


def last_url(home: Path) -> str:
    """Where this home's hub was last served."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((trusted_path(home, "hub") / "url.json").read_bytes())["url"])
    return DEFAULT_URL


def setup_lines(url: str, token: str) -> dict[str, str]:
    """By harness. A checked URL has no character that needs escaping inside quotes."""
    templates = read_toml(Path(__file__).with_name("setup.toml")).as_written
    return {
        harness: line.strip().replace("{url}", f"{check_url(url)}/mcp").replace("{token}", token)
        for harness, line in templates.items()
    }
