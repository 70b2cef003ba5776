"""Builds wheels of this checkout, and installs them."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from panepal.ipc.installation import RELEASE

CHECKOUT = Path(__file__).parents[2]
# Read before each test gets its own HOME: uv needs the user's cache and index settings.
USERS_ENVIRON = dict(os.environ)
LATER_RELEASE = "99.0.0"


def uv(*words, **variables):
    env = {**USERS_ENVIRON, **{name: str(value) for name, value in variables.items()}}
    result = subprocess.run(["uv", *map(str, words)], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def wheel(folder, *options):
    uv("build", "--out-dir", folder, *options, CHECKOUT)
    return next(folder.glob("*.whl"))


def later_wheel(folder, *options):
    """The same code, as `LATER_RELEASE`."""
    source = folder / "source"
    for name in ("src", "themes", "docs"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    for file in (source / "pyproject.toml", source / "src/panepal/ipc/installation.py"):
        file.write_text(file.read_text().replace(f'"{RELEASE}"', f'"{LATER_RELEASE}"', 1))
    uv("build", "--wheel", "--out-dir", folder, *options, source)
    return next(folder.glob("*.whl"))


def install_alone(folder, source):
    """Its dependencies are this environment's, through a link that goes when it is deleted."""
    uv("venv", "--no-project", "--python", sys.executable, folder)
    uv("pip", "install", "--no-deps", "--compile-bytecode", "--python", folder, source)
    (packages,) = folder.glob("lib/*/site-packages")
    (folder / "dependencies").symlink_to(sysconfig.get_path("purelib"))
    (packages / "dependencies.pth").write_text(str(folder / "dependencies"))
    assert (packages / "panepal/themes/paper.toml").exists()
    return folder / "bin/panepal"
