"""A reviewer's round: its own copy of the writer's content, a fresh conversation, its request."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from panepal.calls.callers import PERSON, Caller
from panepal.config.settings import TaskSettings
from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import mailbox
from panepal.names import HUMAN
from panepal.paths import remove_folder, write_private_file
from panepal.tasks import events, letters, model, snapshots, submodules, worktrees
from panepal.tasks.environment import task_environment
from panepal.tasks.job import Job
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import counted, fenced, one_line, path_list

_FOLDER_OF_DIFFS = ".panepal-review"


async def ask(work: Work, stage: model.AskingReviewer) -> events.ReviewerAsked:
    board = work.board
    spec = work.task.options.reviewers[stage.reviewer]
    name = work.task.reviewer_names[stage.reviewer]
    if stage.reminds_of:
        request = await _send(work, name, letters.VERDICT_WANTED)
        return events.ReviewerAsked(request, stage.reminds_of)

    await dismiss(work)
    settings = await board.settings_for(work.attempt, work.environ)
    change = (await work.look()).change
    writers = work.live.open_worktree(work.environ)
    folder = board.reviewers_folder(work.task, name)
    # It is stored first, so that a copy that is left half made is found again.
    await work.update(work.task.with_attempt(reviewer=model.Reviewer(name)))
    with work.job() as job:

        def prepare() -> str:
            _make_copy(work.repository, writers, folder, change, settings, job)
            return _request(work.task, writers, folder, change)

        text = await work.run(job, prepare)
    await board.keep_rivals_apart(work.live)
    await board.agents.start([replace(spec, folder=str(folder))], board.agents.environ)
    return events.ReviewerAsked(await _send(work, name, text), change.tree)


async def post_verdict(work: Work, name: str, request: str) -> None:
    """This answers the reviewer's request, so that no model is asked to do that."""
    stage = work.attempt.main_stage
    asking = stage.asking if isinstance(stage, model.Proving) else stage
    text = "Approved."
    if isinstance(asking, model.Asking):
        places = (f"{one_line(one.path)}:{one.line}" for one in asking.comments)
        text = f"{counted(len(asking.comments), 'finding')}: {path_list(list(places))}"
    elif isinstance(stage, model.Checking):
        text = "Approved, but the change is no longer the one that I was given."
    mail = work.board.mail
    options = SendOptions(in_reply_to=request, wake=False)
    with suppress(PanepalError):  # It may have answered already.
        sent = await asyncio.to_thread(
            mailbox.send, mail.acting_as(Caller.named(name)), text, options
        )
        await asyncio.to_thread(mailbox.mark_read, mail.acting_as(PERSON), [sent.message.id])


async def dismiss(work: Work) -> None:
    """The tests that it has named are in the task's store, and the rest of its copy is ours."""
    if (reviewer := work.attempt.reviewer) is None:
        return
    folder = work.board.reviewers_folder(work.task, reviewer.name)
    try:
        await work.board.agents.end_those_in(folder, reviewer.name)
        await asyncio.to_thread(_remove_copy, work.repository.git, folder)
    finally:
        task = work.task.with_attempt(reviewer=None)
        if not reviewer.has_submitted:
            task = task.with_review(comments=task.attempt.review.comments_by(HUMAN))
        await work.update(task)


async def _send(work: Work, name: str, text: str) -> str:
    options = SendOptions(to=name, request=True, thread=work.task.id, force=True)
    return (await asyncio.to_thread(mailbox.send, work.board.mail, text, options)).message.id


def _make_copy(
    repository: Repository,
    writers: OpenWorktree,
    folder: Path,
    change: Change,
    settings: TaskSettings,
    job: Job,
) -> None:
    """The change is uncommitted there, so that none of it is written to the user's repository."""
    project = job.own(repository.git)
    job.step("making the reviewer's copy")
    _remove_copy(project, folder)
    worktrees.add_detached(project, folder, change.base)
    with snapshots.copy_of_index(snapshots.with_store(project.at(folder), writers.store)) as git:
        git.run("read-tree", "-u", "--reset", change.tree)
        submodules.check_out_all(project.at(folder), [project.folder, writers.git.folder])
    worktrees.copy_files(project.folder, folder, worktrees.files_to_copy(project, settings.copy))
    if settings.setup:
        job.step(f"running the setup: {settings.setup}")
        environ = task_environment(project.environ, project.folder, folder, repository.home)
        passed, output = job.run(settings.setup, folder, environ)
        if not passed:
            last_line = one_line(output.rpartition("\n")[2], 200).rstrip(".")
            raise PanepalError(f"the setup failed in its reviewer's copy: {last_line}. Fix that.")


def _remove_copy(project: Git, folder: Path) -> None:
    remove_folder(folder)
    with suppress(PanepalError):
        project.attempt("worktree", "remove", "--force", "--force", str(folder))


def _request(task: model.Task, writers: OpenWorktree, folder: Path, change: Change) -> str:
    git, decrypt = changes.decrypting(snapshots.with_store(writers.git, writers.store))
    git = git.with_config("core.quotePath=false")

    def patch(older: str) -> bytes:
        return git.attempt(*changes.DIFF, "--patch", *decrypt, older, change.tree).stdout

    def quoted(name: str, diff: bytes) -> str:
        return fenced(diff.decode(errors="replace").rstrip("\n"), "diff") if diff else "Nothing."

    def in_a_file(name: str, diff: bytes) -> str:
        if len(diff) < letters.LONGEST_REQUEST // 4:
            return quoted(name, diff)
        # The writer's content may have a link of that name.
        if os.path.islink(folder / _FOLDER_OF_DIFFS):
            (folder / _FOLDER_OF_DIFFS).unlink()
        write_private_file(folder / _FOLDER_OF_DIFFS / ".gitignore", b"*\n")
        write_private_file(folder / _FOLDER_OF_DIFFS / name, diff)
        return f"It is long. Read it in {_FOLDER_OF_DIFFS}/{name}, in your folder."

    whole = patch(change.base)
    earlier = task.attempt.review.reviewed_tree
    since = patch(earlier) if earlier and task.attempt.review.round > 1 else None

    def request(show: Callable[[str, bytes], str]) -> str:
        shown_since = None if since is None else show("since-last-round.diff", since)
        return letters.review_request(task, show("change.diff", whole), shown_since)

    if len(whole) < letters.LONGEST_REQUEST and letters.fits_in_a_delivery(text := request(quoted)):
        return text
    return request(in_a_file)
