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
