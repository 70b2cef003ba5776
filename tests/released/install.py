"""Installs the release from this repository's history, in an environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.installing import install_once

COMMIT = "2aeea98"
CHECKOUT = Path(__file__).parents[2]
FOLDER = CHECKOUT / ".tools" / f"release-{COMMIT}-py{sys.version_info.minor}"
# Installers find their index and cache through the real HOME, which tests replace.
_OWN_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}


def install():
    """Return the folder that holds the release's `panepal` and `python`."""
    install_once(FOLDER, _install)
    return FOLDER / ".venv" / "bin"


def _install():
    FOLDER.mkdir()
    _run("git", "-C", CHECKOUT, "archive", "--output", FOLDER / "source.tar", COMMIT)
    _run("tar", "xf", "source.tar")
    options = ("--frozen", "--no-dev", "--no-editable", "--compile-bytecode")
    _run("uv", "sync", *options, "--python", sys.executable)


def _run(*argv):
    done = subprocess.run(argv, cwd=FOLDER, env=_OWN_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, (
        f"Cannot install the release. It needs uv and a clone with its history: {done.stderr}"
    )
