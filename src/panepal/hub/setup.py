"""What to paste on the other machine."""

import json
import tomllib
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from panepal.hub.urls import DEFAULT_URL, check_url
from panepal.paths import write_private_file
from panepal.project_homes import trusted_path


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
    templates = tomllib.loads((files(__package__) / "setup.toml").read_text("utf-8"))
    return {
        harness: line.strip().replace("{url}", f"{check_url(url)}/mcp").replace("{token}", token)
        for harness, line in templates.items()
    }
