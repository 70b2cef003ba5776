"""Asks an installed harness for its version."""

import re
import subprocess

from panepal.errors import PanepalError
from panepal.harness.model import Harness


def installed_version(harness: Harness, program: str, within_seconds: float) -> str | None:
    """None if it prints nothing that looks like one."""
    try:
        result = subprocess.run(
            [program, *harness.command[1:], "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=within_seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PanepalError(f"{program} does not run: {error}") from error
    if result.returncode:
        said = result.stderr.strip()[-200:] or f"status {result.returncode}"
        raise PanepalError(f"{program} does not run: {said}")
    found = re.search(r"\d+(?:\.\d+)+", result.stdout)
    return found[0] if found else None
