import os

import pytest

from panepal.config.settings import TaskSettings
from panepal.git.command import Git
from panepal.tasks import committing, merge_queue, snapshots, worktrees
from panepal.tasks.committing import Choices
from panepal.tasks.job import Job
from panepal.tasks.worktrees import OpenWorktree, Repository
from tests.support.repository import git, make_repository


class Task:
    """A worktree that is taken through the steps of a merge, with no host."""

    def __init__(self, home, project):
        id = os.urandom(4).hex()
        self.repository = Repository(home, Git(project))
        self.folder = home / "worktrees/shop" / id
        worktrees.open_worktree(Git(project), self.folder, f"task-{id}")
        start = git(project, "rev-parse", "HEAD")
        store = snapshots.store_of(home, "shop", id)
        self.worktree = OpenWorktree(id, Git(self.folder), f"task-{id}", "main", start, store)
        self.steps = []
        self.job = Job(home, id, self.steps.append)

    def look(self):
        return snapshots.look(self.worktree)

    def paths(self):
        return sorted(self.look().change.paths)

    def commit(self, **choices):
        given = (self.repository, self.worktree, self.look(), "The task", Choices(**choices))
        return committing.commit_work(*given)

    def bring_in_target(self):
        given = (self.repository, self.worktree, self.look(), "The task", Choices())
        return committing.bring_in_target(*given)

    def merge(self, *, squash=False, work=None, **settings):
        (result,) = self.land([self.wanted(squash=squash, work=work)], **settings)
        if isinstance(result, Exception):
            raise result
        return result

    def wanted(self, *, squash=False, work=None):
        return merge_queue.Merge(self.worktree, work or self.commit(), "The task", squash)

    def land(self, merges, **settings):
        given = (self.repository, merges, TaskSettings(**settings), self.job, lambda *moving: None)
        results = merge_queue.land(*given)
        return [results[merge] for merge in merges]


@pytest.fixture
def shop(project):
    return make_repository(project)


@pytest.fixture
def new_task(home, shop):
    return lambda: Task(home, shop)
