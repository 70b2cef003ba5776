"""Runs the project's check on a task's content, as that would land."""

from dataclasses import replace

from panepal.errors import BadInput
from panepal.tasks import events, merge_queue, snapshots
from panepal.tasks.environment import task_environment
from panepal.tasks.model import Verdict
from panepal.tasks.work import Work


async def check_answer(work: Work) -> events.Checked:
    board = work.board
    verdict = None
    # What the check writes must not be in the turn's checkpoint.
    await board.agents.finish_turns(work.attempt.agent or "")
    if work.attempt.worktree and (await work.look()).change.files:
        settings = await board.settings_for(work.attempt, work.environ)
        last = work.attempt.review.check
        has_passed = last and last.passed and not board.view(work.live).is_stale(last)
        if settings.check and not has_passed:
            verdict = await check(work)
    return events.Checked(verdict, work.facts)


async def check(work: Work) -> Verdict:
    """It runs in the task's folder or, if that lacks commits of the target, on the two merged."""
    settings = await work.board.settings_for(work.attempt, work.environ)
    if not (command := settings.check):
        raise BadInput('This project has no check. Add check = "…" under [tasks] in panepal.toml.')
    look = await work.look()
    tree = look.change.tree
    repository = work.repository
    worktree = work.live.open_worktree(work.environ)
    folder = worktree.git.folder
    written: dict[str, int] | None = None

    def run() -> Verdict:
        nonlocal written
        stoppable = replace(worktree, git=job.own(worktree.git))
        if merged := merge_queue.check_merged(repository, stoppable, look, settings, job):
            passed, output = merged.outcome
            return Verdict(tree, passed, command, output, merged.tip, merged.fails_on_target)
        environ = dict(work.environ)
        if worktree.branch:
            environ = task_environment(environ, repository.git.folder, folder, repository.home)
        own = set(snapshots.untracked_paths(worktree.git)) - snapshots.foreign_files(worktree)
        try:
            passed, output = job.run(command, folder, environ)
        finally:
            written = snapshots.times_of(folder, set(snapshots.untracked_paths(worktree.git)) - own)
        return Verdict(tree, passed, command, output)

    idle_since = _idle_since(work)
    try:
        with work.job() as job:
            verdict = await work.run(job, run)
    finally:
        # An agent that has worked meanwhile may have written any of them.
        if written is not None and idle_since is not None and idle_since == _idle_since(work):
            work.live.task = work.task.with_worktree(not_its_own=written)
    await work.look()
    return verdict


def _idle_since(work: Work) -> float | None:
    """When its agent's last turn began, or 0 if it has had none. None while one is running."""
    if (agent := work.facts.agent) is None:
        return 0
    return None if agent.is_working else agent.turn_began
