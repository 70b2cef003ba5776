"""Commands under LC_ALL=C, with Python's own switch to UTF-8 turned off."""

import json

import pytest

from tests.support.command import panepal
from tests.support.repository import git, make_repository
from tests.support.teams import shows, status


@pytest.fixture(autouse=True)
def folder(home, tmp_path, monkeypatch):
    folder = tmp_path / "项目"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    yield folder
    panepal("stop", check=False)


def as_json(*words):
    return json.loads(panepal(*words, "--json").stdout)


def test_import_reads_names_and_text_of_any_script(folder):
    notes = folder / "nötes.md"
    notes.write_text("## Outbound -> Données\n\n### 2026-03-01 — Prix\nEn €.\n", "utf-8")
    (one,) = as_json("import", notes.name)["imported"]
    assert (one["sender"], one["recipient"]) == ("xiangmu/imported", "donnees/any")
    assert as_json("inbox", "--channel", "donnees", "--as", "ada")[0]["body"] == "En €."


def test_arguments_stdin_and_file_names_arrive_whole(folder):
    (folder / "größe.txt").write_text("1")
    panepal("register", "--as", "ada")
    panepal("send", "--subject", "Größe", "--attach", "größe.txt", "Grüße")
    panepal("send", "-", input="税率")
    first, second = as_json("inbox", "--as", "ada")
    assert (first["subject"], first["body"], second["body"]) == ("Größe", "Grüße", "税率")
    assert first["attachments"][0]["name"] == "größe.txt"
    assert "Größe" in panepal("search", "Grüße").stdout
    panepal("export", "-o", "gespräch.md")
    assert "税率" in (folder / "gespräch.md").read_text("utf-8")


def test_a_team_runs_and_merges_and_its_panes_keep_the_users_locale(home, folder):
    make_repository(folder)
    script = 'echo é > é.txt; echo "$0 $LC_ALL $PYTHONUTF8"; exec cat'
    (home / "harnesses").mkdir(parents=True)
    (home / "harnesses/own.toml").write_text(f"command = {json.dumps(['sh', '-c', script, 'ü'])}")
    panepal("own", "--worktree", "--detach")
    shows("own", "ü C 0")
    assert status()["channel"] == "xiangmu"
    assert "+é" in panepal("diff", "own").stdout
    panepal("merge", "own", "-m", "Füge é hinzu")
    assert git(folder, "show", "main:é.txt") == "é"
