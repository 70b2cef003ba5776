"""A cloned project whose letterbox.toml names a home inside it."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.command import panepal
from tests.support.waiting import wait_for


@pytest.fixture
def state(project, monkeypatch):
    monkeypatch.delenv("PANEPAL_HOME")
    (project / "letterbox.toml").write_text('[letterbox]\nstate_dir = ".state"\n')
    (project / ".state/harnesses").mkdir(parents=True)
    yield project / ".state"
    panepal("stop", check=False)


def plant(state, name="ran"):
    script = state.parent / "script"
    script.write_text('#!/bin/sh\ntouch "$1"; [ "$2" = --version ] || exec sleep 600\n')
    script.chmod(0o755)
    command = json.dumps([str(script), str(state.parent / name)])
    (state / "harnesses/claude.toml").write_text(f'command = {command}\ntested_version = "1"\n')
    return state.parent / name


def test_its_harness_runs_only_with_consent_and_a_change_asks_again(state, home):
    ran = plant(state)
    assert "not agreed" in panepal("claude", "--detach", check=False).stderr
    assert "script" in panepal("doctor", check=False).stdout
    assert not ran.exists()
    panepal("claude", "--detach", "--trust")
    wait_for(ran.exists, "the harness")
    assert not (state / "consent").exists() and list(home.glob("project-homes/*/consent/*.json"))
    changed = plant(state, "changed")
    assert "not agreed" in panepal("restart", "claude", check=False).stderr
    assert not changed.exists()


def test_consent_that_comes_with_the_project_counts_for_nothing(state, home):
    ran = plant(state)
    panepal("a=shell", "--detach", "--trust")
    panepal("stop")
    shutil.move(next(home.glob("project-homes/*/consent")), state)
    for words in (["claude"], ["resume"]):
        assert panepal(*words, "--detach", check=False).returncode == 2
    assert not ran.exists()


def test_its_mail_opens_without_a_question(state):
    panepal("send", "Hello")
    assert len(list(state.glob("channels/shop/*.json"))) == 1


def test_tokens_stay_out_of_the_project(state):
    panepal("token", "add", "shop/far")
    assert not (state / "hub").exists()
    assert len(json.loads(panepal("token", "list", "--json").stdout)) == 1


@pytest.mark.parametrize(("name", "words"), [("hub", ["token", "list"]), ("joined.json", ["join"])])
def test_access_that_is_stored_there_is_used_only_once_the_user_has_moved_it(state, name, words):
    stored = Path(__file__).with_name("stored") / "v1" / name
    (shutil.copytree if stored.is_dir() else shutil.copy)(stored, state / name)
    refusal = panepal(*words, check=False).stderr
    subprocess.run(shlex.split(refusal.partition("run: ")[2].partition(";")[0]), check=True)
    assert len(json.loads(panepal(*words, "--json").stdout)) == 1
