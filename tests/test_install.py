"""What users install runs the demo, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
# Read before each test gets its own HOME: uv needs the user's cache and index settings.
USERS_ENVIRON = dict(os.environ)

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv; run `make test`")


def uv(*words, **variables):
    env = {**USERS_ENVIRON, **{name: str(value) for name, value in variables.items()}}
    result = subprocess.run(["uv", *map(str, words)], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def wheel(folder):
    uv("build", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(start, tmp_path, source):
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    uv("tool", "install", "--python", sys.executable, source(tmp_path / "dist"), **places)
    user = start("demo", "--theme", "paper", program=tmp_path / "bin/panepal")
    user.sees("ada → bob")
    user.sees("ada → human")
