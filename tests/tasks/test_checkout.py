import os
import shutil

import pytest

from panepal.git.changes import RawEntry
from panepal.git.command import Git, GitError
from panepal.tasks.checkout import files_in_the_way, move_target
from panepal.tasks.worktrees import Repository
from tests.support.repository import commit, git, make_repository, state_of


def move_to_task(project, environ=os.environ, tip="main"):
    repository = Repository(project.parent / "home", Git(project, environ))
    span = git(project, "rev-parse", tip, "task").split()
    return move_target(repository, "main", *span, lambda: False)


def branch_off(project, files):
    make_repository(project)
    git(project, "switch", "-qc", "task")
    commit(project, files)
    git(project, "switch", "-q", "main")


def test_a_checkout_that_git_cannot_finish_writing_is_put_back(project, tmp_path):
    make_repository(project)
    git(project, "switch", "-qc", "task")
    commit(project, {"a-new.py": "new\n", "notes.md": "Changed\n", "tax.py": "x" * 3_000_000})
    git(project, "switch", "-q", "main")
    before = state_of(project)
    # A limit on the size of files fails a write as a full disk does.
    limited = tmp_path / "git"
    limited.write_text(
        f'#!/bin/sh\ntrap "" XFSZ; ulimit -f 1000; exec {shutil.which("git")} "$@"\n'
    )
    limited.chmod(0o755)
    with pytest.raises(GitError, match="Nothing was merged"):
        move_to_task(project, {**os.environ, "PATH": str(tmp_path)})
    assert state_of(project) == before


def test_a_locked_index_costs_no_change_that_git_was_told_to_overlook(project):
    make_repository(project)
    git(project, "switch", "-qc", "task")
    commit(project, {"notes.md": "Changed\n"})
    git(project, "switch", "-q", "main")
    git(project, "update-index", "--assume-unchanged", "notes.md")
    (project / "notes.md").write_text("Mine\n")
    (project / ".git/index.lock").touch()
    with pytest.raises(GitError, match="Nothing was merged"):
        move_to_task(project)
    assert (project / "notes.md").read_text() == "Mine\n"


def test_a_link_to_a_folder_can_become_a_folder(project):
    make_repository(project)
    (project / "vendor").mkdir()
    (project / "lib").symlink_to("vendor")
    commit(project, {"vendor/a.py": "theirs\n"})
    git(project, "switch", "-qc", "task")
    (project / "lib").unlink()
    (project / "lib").mkdir()
    commit(project, {"lib/a.py": "ours\n"})
    git(project, "switch", "-q", "main")
    move_to_task(project)
    assert [(project / one / "a.py").read_text() for one in ("lib", "vendor")] == [
        "ours\n",
        "theirs\n",
    ]


@pytest.mark.parametrize("checked_out", ["main", "other"])
def test_a_target_that_was_reset_meanwhile_is_not_moved(project, checked_out):
    make_repository(project)
    commit(project, {"key.txt": "secret\n"})
    git(project, "switch", "-qc", "task")
    commit(project, {"new.py": "new\n"})
    git(project, "branch", "-f", "main", "HEAD~2")
    git(project, "switch", "-qC", checked_out, "main")
    assert not move_to_task(project, tip="task~")
    assert git(project, "log", "--format=%s", "main") == "Begin"


def test_a_checkout_that_a_killed_git_has_half_written_is_finished(project):
    branch_off(project, {"new.py": "new\n", "notes.md": "Changed\n", "tax.py": "Changed\n"})
    (project / "new.py").write_text("new\n")
    (project / "notes.md").write_text("Changed\n")
    before = state_of(project)
    (lock := project / ".git/refs/heads/main.lock").touch()
    with pytest.raises(GitError):
        move_to_task(project)
    assert state_of(project) == before
    lock.unlink()
    assert move_to_task(project) and git(project, "status", "-s") == ""


def test_a_staged_change_is_kept_though_the_file_is_as_it_will_be(project):
    branch_off(project, {"notes.md": "Changed\n"})
    (project / "notes.md").write_text("Staged\n")
    git(project, "add", "notes.md")
    (project / "notes.md").write_text("Changed\n")
    with pytest.raises(GitError, match=r"uncommitted changes to notes\.md"):
        move_to_task(project)
    assert git(project, "show", ":notes.md") == "Staged"


def test_a_file_is_not_in_its_own_way_where_letter_case_makes_no_difference(project):
    changed = {
        path: RawEntry(path, status, "100644", "", "")
        for path, status in (("Readme.md", "D"), ("README.md", "A"))
    }
    (project / "Readme.md").write_text("Tracked")
    if not (project / "README.md").exists():
        (project / "README.md").write_text("The user's own")
        assert files_in_the_way(project, changed) == {"README.md"}
        # Two names for one file are what such a file system shows.
        (project / "README.md").unlink()
        (project / "README.md").hardlink_to(project / "Readme.md")
    assert files_in_the_way(project, changed) == set()
