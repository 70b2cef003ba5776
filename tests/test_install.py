"""What users install runs the demo, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import httpx2
import pytest

from tests.support.releases import CHECKOUT, install_alone, uv, wheel

pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv; run `make test`")


def run_the_demo(start, program):
    user = start("demo", "--theme", "paper", program=program)
    user.sees("ada → human")
    user.sees("bob → human")


def newest_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"
    return max(map(str, pyenv.glob("3.1[2-9].*/bin/python")), default=sys.executable)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return wheel(tmp_path_factory.mktemp("dist"))


def test_an_installed_wheel_runs_the_demo(start, tmp_path, built):
    run_the_demo(start, install_alone(tmp_path / "venv", built))


def test_a_copy_installed_from_git_has_the_same_data_files(tmp_path, built):
    """The source may have uncommitted changes, but a data file must not be left out of git."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    target = tmp_path / "packages"
    uv("pip", "install", "--no-deps", "--target", target, f"git+{CHECKOUT.as_uri()}")
    with zipfile.ZipFile(built) as archive:
        names = [name for name in archive.namelist() if not name.endswith(".py")]
    assert "panepal/themes/paper.toml" in names
    assert [name for name in names if not (target / name).exists()] == []


@pytest.mark.dependencies
@pytest.mark.parametrize(
    ("python", "resolution"),
    [(sys.executable, "lowest-direct"), (newest_python(), "highest")],
    ids=["lowest", "newest"],
)
def test_the_lowest_and_the_newest_allowed_versions_work(start, tmp_path, python, resolution):
    # They are named again, as uv takes only what it is given itself for a direct dependency.
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    direct = [f"--with={requirement}" for requirement in project["dependencies"]]
    options = ("--python", python, "--resolution", resolution, "--no-build", *direct)
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    uv("tool", "install", *options, wheel(tmp_path / "dist"), **places)
    program = tmp_path / "bin/panepal"
    run_the_demo(start, program)
    for words in (["doctor"], ["export", "--channel", "demo", "--format", "html"]):
        result = subprocess.run([program, *words], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    with subprocess.Popen([program, "serve", "--port", "0"], stdout=subprocess.PIPE) as hub:
        try:
            url = hub.stdout.readline().decode().strip()
            assert httpx2.get(f"{url}/health", trust_env=False).json() == {"status": "ok"}
        finally:
            hub.terminate()
