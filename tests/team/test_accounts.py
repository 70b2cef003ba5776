import json

import pytest

from tests.support.command import panepal
from tests.support.waiting import wait_for


@pytest.fixture
def launches(home, project, monkeypatch):
    """Starts `ada` with one account variable set. Returns a wait for its nth launch's variables."""
    log = home / "launches"
    script = f'echo "${{WORK_HOME-unset}} ${{WORK_DATA-unset}} $WORK_KEY" >> {log}; exec cat'
    (home / "harnesses").mkdir(parents=True)
    (home / "harnesses/ada.toml").write_text(
        f"command = {json.dumps(['sh', '-c', script])}\n"
        'account_variables = ["WORK_HOME", "WORK_DATA"]'
    )
    log.touch()

    def launch(number):
        return wait_for(lambda: log.read_text().splitlines()[number - 1 :], log.read_text)[0]

    monkeypatch.setenv("WORK_HOME", "/first")
    monkeypatch.setenv("WORK_KEY", "first-key")
    panepal("ada", "--detach")
    assert launch(1) == "/first unset first-key"
    panepal("stop")
    monkeypatch.delenv("WORK_HOME")
    monkeypatch.setenv("WORK_DATA", "/second")
    monkeypatch.setenv("WORK_KEY", "second-key")
    yield launch
    panepal("stop", check=False)


def test_resume_and_restart_keep_the_account_and_take_the_new_key(launches):
    panepal("resume", "--detach")
    assert launches(2) == "/first unset second-key"
    panepal("restart", "ada", "--fresh")
    assert launches(3) == "/first unset second-key"


def test_a_new_agent_of_the_same_name_takes_the_account_of_its_own_shell(launches):
    panepal("ada", "--detach")
    assert launches(2) == "unset /second second-key"


def test_a_damaged_account_file_is_named_and_one_that_is_missing_is_no_error(home, launches):
    (path,) = home.rglob("account.json")
    path.write_text("{")
    assert f"Cannot read {path}" in panepal("resume", "--detach", check=False).stderr
    path.unlink()
    panepal("resume", "--detach")
    assert launches(2) == "unset /second second-key"
