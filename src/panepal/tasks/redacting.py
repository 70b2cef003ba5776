"""Takes a deleted message's text out of the tasks, and their commits that have not landed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from panepal.errors import PanepalError
from panepal.git.command import Git
from panepal.mail.model.deleted_text import MARK, DeletedText
from panepal.mail.model.message import SHORT_ID
from panepal.paths import remove_folder
from panepal.tasks.board import TaskBoard
from panepal.tasks.model import Attempt, Task
from panepal.tasks.record import archive_task, load_archive

_MOST_SEARCHED = 1000
_TEXTS = ("text", "code", "output", "answer", "plan", "message")


async def forget(board: TaskBoard, id: str, deleted: DeletedText) -> list[str]:
    """Returns a sentence for each place that still has the text."""
    kept: list[str] = []
    project = board.repository().git
    for live in list(board.tasks):
        if live.task.id == id[SHORT_ID] and live.task.is_assigned:
            live.task = replace(live.task, text=MARK)
            live.stop_job()  # A merge that is under way would land the text.
            async with live.lock:
                kept += await asyncio.to_thread(_forget_in_git, project, live.task, deleted)
            await asyncio.to_thread(remove_folder, live.store / "attached")
        live.task = _redacted(live.task, id, deleted)
    for task in await asyncio.to_thread(load_archive, board.address):
        if (redacted := _redacted(task, id, deleted)) != task:
            await asyncio.to_thread(archive_task, board.address, redacted)
    if board.tasks:
        await board.save()
        with suppress(PanepalError):  # Without git there are no commits.
            if commits := await asyncio.to_thread(_commits_with, project, deleted.is_in):
                kept.append(f"Its text is still in the message of the commit {', '.join(commits)}.")
    return kept


def _redacted(task: Task, id: str, deleted: DeletedText) -> Task:
    """Agents repeat what they are told: in a plan, a commit message, a finding or an answer."""
    fields = deleted.removed_from_json(msgspec.to_builtins(task.attempts), _TEXTS)
    task = replace(task, attempts=msgspec.convert(fields, tuple[Attempt, ...]))
    if task.id == id[SHORT_ID] and task.is_assigned:
        return replace(task, text=MARK, options=replace(task.options, attachments=()))
    return task


def _forget_in_git(project: Git, task: Task, deleted: DeletedText) -> list[str]:
    worktree = task.attempt.worktree
    if not (worktree and worktree.branch):
        return []
    kept = []
    folder = Path(worktree.folder)
    work = project.at(folder) if (folder / ".git").exists() else None
    try:
        if _redact_commits(project, work, task.id, worktree.branch, deleted.removed_from):
            kept.append(
                f"Commits that had its text were replaced. To delete the old ones now, run "
                f"'git gc --prune=now' in {project.folder}."
            )
    except (PanepalError, OSError) as error:
        kept.append(f"The commits of task {task.id} may still have its text. {error}")
    if task.attempt.pull_request:
        kept.append(f"Its text was pushed, and is in {task.attempt.pull_request}.")
    return kept


def _redact_commits(
    project: Git, work: Git | None, task: str, branch: str, redact: Callable[[str], str]
) -> bool:
    """Returns whether any had it. Their files stay as they are."""
    patterns = (f"refs/panepal/**/{task}*", f"refs/heads/{branch}")
    refs = project.lines("for-each-ref", "--format=%(refname)", *patterns)
    if work and not work.branch():
        refs.append("HEAD")
    git = (work or project).without_hooks()
    published = ("--not", "--exclude", branch, "--branches", "--remotes", "--tags")
    has_changed = False
    for ref in refs:
        old = git.run("rev-parse", "--verify", ref)
        copies: dict[str, str] = {}
        for commit in git.lines("rev-list", "--reverse", "--topo-order", old, *published):
            if copy := _redacted_copy(git, commit, copies, redact):
                copies[commit] = copy
        if old in copies:
            git.run("update-ref", ref, copies[old], old)
            git.attempt("reflog", "expire", "--expire=now", ref)
            has_changed = True
    if work and has_changed:
        # A worktree keeps each commit's subject in its reflog, and the last message in a file.
        work.attempt("reflog", "expire", "--expire=now", "HEAD")
        work.git_path("COMMIT_EDITMSG").unlink(missing_ok=True)
    return has_changed


def _commits_with(project: Git, has_text: Callable[[str], bool]) -> list[str]:
    options = ("-z", "--no-show-signature", f"--max-count={_MOST_SEARCHED}", "--format=%h %B")
    found = (project.find("log", *options, "--all") or "").split("\0")
    return [one.partition(" ")[0] for one in found if has_text(one.partition(" ")[2])]


def _redacted_copy(
    git: Git, commit: str, copies: dict[str, str], redact: Callable[[str], str]
) -> str | None:
    headers, _, message = git.run("cat-file", "commit", commit).partition("\n\n")
    fields = [line.split(" ", 1) for line in headers.split("\n")]
    has_new_parent = any(name == "parent" and value in copies for name, value in fields)
    if redact(message) == message and not has_new_parent:
        return None
    # A signature would no longer fit, and so is left out.
    kept = "".join(
        f"{name} {copies.get(value, value)}\n"
        for name, value in fields
        if name in ("tree", "parent", "author", "committer", "encoding")
    )
    content = f"{kept}\n{redact(message)}\n"
    return git.run("hash-object", "-t", "commit", "-w", "--stdin", input=content)
