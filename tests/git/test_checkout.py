import os
import shutil

import pytest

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
