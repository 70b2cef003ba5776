import subprocess
import sys
import venv
from pathlib import Path

import pytest

from panepal.tasks.environment import task_environment
from tests.support.repository import write


@pytest.fixture
def moved(project, tmp_path):
    write(project, {"src/a.py": "", ".venv/bin/python": ""})
    write(tmp_path / "task", {"src/a.py": ""})
    return lambda environ, **more: task_environment(
        environ, project, tmp_path / "task", project / ".home", **more
    )


def test_paths_into_the_checkout_move_and_all_else_stays(moved, project, tmp_path):
    task = tmp_path / "task"
    (tmp_path / "link").symlink_to(project)
    kept = {
        "NEIGHBOUR": f"{project}-2/src",
        "LONGER": f"/mnt{project}",
        "PANEPAL_HOME": f"{project}/.home",
        "ACCOUNT": f"{project}/.venv",
    }
    environ = {
        "PWD": f"{tmp_path}/link/src",
        "VIRTUAL_ENV": f"{project}/.venv",
        "PATH": f"{project}/.venv/bin:/usr/bin:{tmp_path}/link/bin",
        "DATABASE_URL": f"sqlite:///{project}/db",
        "NODE_OPTIONS": f"--require {project}/src/a.js",
        "GIT_DIR": "/elsewhere/.git",
    }
    assert moved(environ | kept, keep=["ACCOUNT"]) == kept | {
        "PWD": f"{task}/src",
        "PATH": f"{task}/.venv/bin:/usr/bin:{task}/bin",
        "DATABASE_URL": f"sqlite:///{task}/db",
        "NODE_OPTIONS": f"--require {task}/src/a.js",
    }


def test_an_address_that_only_looks_like_the_checkouts_path_stays(tmp_path):
    addresses = {"A": "postgres://app:pw@db/app", "B": "http://app:8000", "C": "postgresql:///app"}
    moved = task_environment(addresses | {"D": "file:///app/x"}, Path("/app"), tmp_path, tmp_path)
    assert moved == addresses | {"D": f"file://{tmp_path}/x"}


def test_an_editable_install_in_an_environment_elsewhere_gives_the_tasks_code(
    moved, project, tmp_path
):
    venv.create(tmp_path / "env", symlinks=True)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    write(tmp_path / "env/lib" / version, {"site-packages/shop.pth": f"{project}/src\n"})
    words = [tmp_path / "env/bin/python", "-c", "import a; print(a.__file__)"]
    found = subprocess.check_output(words, env=moved({"VIRTUAL_ENV": str(tmp_path / "env")}))
    assert found.decode() == f"{tmp_path}/task/src/a.py\n"
