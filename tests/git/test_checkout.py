import os
import shutil

import pytest

from panepal.git import merging
from panepal.git.checkout import update_checkout
from panepal.git.command import Git, GitError
from tests.support.repository import commit, git, make_repository, state_of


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
        update_checkout(Git(project, {**os.environ, "PATH": str(tmp_path)}), "task")
    assert state_of(project) == before


def test_a_marker_that_one_side_has_of_its_own_is_no_conflict(tmp_path):
    folder = make_repository(tmp_path)
    git(folder, "switch", "-qc", "task")
    commit(folder, {"a.txt": "task\n"})
    git(folder, "switch", "-q", "main")
    commit(folder, {"a.txt": "main\n", "fixture.txt": "<<<<<<< an example\n"})
    git(folder, "switch", "-q", "task")
    conflicts = merging.begin_merge(Git(folder), "main")
    with pytest.raises(merging.MergeConflict, match=r"in a\.txt\.$"):
        merging.commit_rest(Git(folder), "task", "Merge", conflicts)
    (folder / "a.txt").write_text("both\n")
    merging.commit_rest(Git(folder), "task", "Merge", conflicts)
    assert git(folder, "status", "-s") == ""


def test_a_locked_index_costs_no_change_that_git_was_told_to_overlook(project):
    make_repository(project)
    git(project, "switch", "-qc", "task")
    commit(project, {"notes.md": "Changed\n"})
    git(project, "switch", "-q", "main")
    git(project, "update-index", "--assume-unchanged", "notes.md")
    (project / "notes.md").write_text("Mine\n")
    (project / ".git/index.lock").touch()
    with pytest.raises(GitError, match="Nothing was merged"):
        update_checkout(Git(project), "task")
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
    update_checkout(Git(project), "task")
    assert [(project / one / "a.py").read_text() for one in ("lib", "vendor")] == [
        "ours\n",
        "theirs\n",
    ]
