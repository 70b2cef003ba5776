"""Keeps a task's files as they are at the end of each turn, and puts them back."""

import asyncio
import json
import os
import re
import shutil
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from panepal.agents.turns.model import Turn
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.git import changes
from panepal.git.changes import Change, RawEntry
from panepal.git.command import Git, nul_list
from panepal.paths import cannot_write, make_private_folder
from panepal.tasks import committing, events, letters, machine, model, snapshots, trash
from panepal.tasks.model import Checkpoint, Finding, Proof, Task
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree
from panepal.text import counted, path_list

_MOST_PATHS_TOLD = 30


def takes_checkpoints(task: Task) -> bool:
    attempt = task.attempt
    has_files = attempt.kept_worktree is not None and (attempt.is_open or attempt.owns_worktree)
    return task.is_assigned and attempt.has_begun and has_files


async def take(work: Work, agent: str, turn: Turn) -> None:
    """A turn whose checkpoint fails still gets its number."""
    if any((one.agent, one.turn) == (agent, turn.started_at) for one in work.attempt.checkpoints):
        return
    if turn.answer and not turn.was_cut_off:
        work.live.task = letters.with_answer(work.task, turn.answer)
    try:
        checkpoint = await present_state(work)
        trouble = None
    except PanepalError as error:
        checkpoint = Checkpoint(None)
        trouble = error
    attempt = work.attempt
    if not attempt.kept_worktree:  # It has ended meanwhile.
        return
    earlier = [one.tree for one in attempt.checkpoints if one.tree]
    checkpoint = replace(
        checkpoint,
        before=attempt.resting_tree or (earlier[-1] if earlier else attempt.kept_worktree.start),
        agent=agent,
        turn=turn.started_at,
        was_cut_off=turn.was_cut_off,
        findings=None,
    )
    task = work.task.with_attempt(
        checkpoints=(*attempt.checkpoints, checkpoint),
        resting_tree=attempt.resting_tree if trouble else None,
    )
    try:
        await work.update(task)
    except PanepalError as error:
        trouble = trouble or error
    if trouble:
        text = f"Turn {len(attempt.checkpoints) + 1} of task {task.id} has no checkpoint. {trouble}"
        with suppress(PanepalError):
            await work.board.tell_user(text)


async def present_state(work: Work) -> Checkpoint:
    look = await work.look()
    heads = look.history.heads if look.history else ()
    attempt = work.attempt
    return Checkpoint(
        look.change.tree, heads, message=attempt.message, findings=attempt.review.findings
    )


def of_turn(task: Task, number: int) -> Checkpoint:
    checkpoints = task.attempt.checkpoints
    if not 1 <= number <= len(checkpoints):
        known = f"Give one from 1 to {len(checkpoints)}." if checkpoints else "None has ended yet."
        raise NotFound(f"{task.name} has no turn {number}. {known}")
    if checkpoints[number - 1].tree is None:
        raise NotFound(f"Turn {number} of {task.id} has no checkpoint. Choose another turn.")
    return checkpoints[number - 1]


def find(task: Task, given: str) -> tuple[Checkpoint, str]:
    """`given` is a turn, 0, or `uN` for what rewind N has replaced. Also returns it in words."""
    attempt = task.attempt
    if not (found := re.fullmatch(r"(u?)([0-9]{1,9})", given.strip().lower())):
        raise BadInput(f"{given[:40]!r} is not a turn. Give its number, or 0 for the start.")
    number = int(found[2])
    if found[1]:
        if not 1 <= number <= len(attempt.rewinds):
            raise NotFound(f"{task.name} has had {counted(len(attempt.rewinds), 'rewind')}.")
        return attempt.rewinds[number - 1], "where it was before a rewind"
    if number:
        return of_turn(task, number), f"the end of turn {number}"
    worktree = machine.check_has_worktree(task)
    if not (worktree.ends_with_task and worktree.start):
        raise BadInput(f"The worktree is older than task {task.id}. Choose one of its turns.")
    return Checkpoint(worktree.start, (worktree.start,)), "its start"


def place_of_store(work: Work) -> tuple[Path, Path]:
    """A folder to run git in, and the store. They are found also while the task is in the trash."""
    attempt = work.attempt
    if attempt.kept_worktree or not attempt.owns_worktree:
        return work.live.open_worktree(work.environ).git.folder, work.live.store
    store = Path(attempt.trash or "/", trash.STORE_IN_TRASH)
    if not (attempt.trash and store.is_dir()):
        raise NotFound(f"The checkpoints of {work.task.id} have gone with its trash.")
    return work.board.project, store


async def rewind(work: Work, stage: model.Rewinding) -> events.Rewound:
    number = len(work.attempt.rewinds)
    replaced = work.attempt.rewinds[-1]
    undo = f"To undo that, run: panepal rewind {work.task.id} u{number}"
    worktree = work.live.open_worktree(work.environ)
    try:
        # After a crash, the folder is somewhere between the two.
        change = (await work.look()).change
        done = await asyncio.to_thread(restore, worktree, change, replaced, stage.to)
    except PanepalError as error:
        raise PanepalError(f"The rewind stopped halfway: {error} {undo}") from error
    work.live.task = work.task.with_worktree(not_its_own={**worktree.not_its_own, **done.exposed})
    await work.look()

    undone = counted(len(done.paths), "file")
    if done.commits:
        undone += f" and {counted(done.commits, 'commit')}"
    work.said.append(f"Put {work.task.id} back to {stage.name}, which changed {undone}.")
    if done.in_the_way:
        work.said.append(f"Left alone, as no checkpoint has them: {path_list(done.in_the_way)}.")
    if done.exposed:
        exposed = path_list(sorted(done.exposed))
        work.said.append(f"No longer ignored, but left out of the change until edited: {exposed}.")
    work.said.append(undo)
    told = (
        f"The user has put your folder back to {stage.name}, so it is not as you remember it. "
        f"That changed {undone}: {json.dumps(done.paths[:_MOST_PATHS_TOLD])}. Read them again "
        "before you edit them, and do not redo what was undone unless you are asked to."
    )
    await work.board.tell(work.attempt.agent, told, wake=False)
    if stage.to.findings is not None:
        return events.Rewound(stage.to.findings)
    return events.Rewound(_findings_at(work.attempt.review.findings, stage.to, done.paths))


def _findings_at(
    findings: Sequence[Finding], to: Checkpoint, changed: Collection[str]
) -> tuple[Finding, ...]:
    """One whose test is undone goes with that. A fix may be undone too, so it is tested again."""
    kept = (one for one in findings if not (one.proving_test and one.proving_test.path in changed))
    return tuple(
        replace(one, proof=Proof.REPRODUCED, is_open=True)
        if one.proof is Proof.FIXED and one.tree != to.tree
        else one
        for one in kept
    )


class Restored(NamedTuple):
    paths: list[str]
    commits: int
    """How many the branch has lost."""
    in_the_way: list[str]
    exposed: dict[str, int]
    """The time of each file that was ignored, and by the older rules is not."""


def restore(
    worktree: OpenWorktree, present: Change, replaced: Checkpoint, to: Checkpoint
) -> Restored:
    git = worktree.git.without_hooks()
    store = snapshots.with_store(git, worktree.store)
    tree = to.tree or ""
    wanted = changes.raw_entries(store, "diff-tree", "-r", replaced.tree or "", tree)
    paths = {one.path for one in wanted}
    # Nothing is touched that the checkpoint for undoing this does not cover.
    to_do = changes.raw_entries(store, "diff-tree", "-r", present.tree, tree)
    to_do = [one for one in to_do if one.path in paths]
    heads = filter(None, [*replaced.heads[:1], git.commit_of(f"refs/heads/{worktree.branch}")])
    lost = len(git.lines("rev-list", *heads, "--not", *to.heads)) if to.heads else 0
    if lost:
        trash.keep_commits(worktree, "rewound")
    try:
        in_the_way = _write_files(store, to_do, tree, worktree.store / "replaced")
        if to.heads:
            _move_branch(git, worktree, to.heads)
    except OSError as error:
        raise cannot_write(git.folder, error) from error
    known = {*store.paths("ls-tree", "-r", "-z", "--name-only", tree), *worktree.not_its_own}
    known.update(one.path for one in present.only_named)
    exposed = {path.rstrip("/") for path in snapshots.untracked_paths(git)} - known
    return Restored(sorted(paths), lost, in_the_way, snapshots.times_of(git.folder, exposed))


def _write_files(git: Git, entries: Sequence[RawEntry], tree: str, copies: Path) -> list[str]:
    """Ignored files are in neither tree, so whatever stands where a file is to go must stay."""
    folder = git.folder
    is_folder = {one.path for one in entries if (folder / one.path / ".git").exists()}
    links = is_folder | {one.path for one in entries if one.new_mode == changes.SUBMODULE_MODE}
    files = [one for one in entries if one.path not in links]
    modes = _keep_copies(folder, files, copies)
    for path in (folder / one.path for one in files if one.status == "D"):
        path.unlink(missing_ok=True)
        for parent in path.relative_to(folder).parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()
    in_the_way = [one.path for one in files if one.status == "A" and is_taken(folder, one.path)]
    wanted = [one.path for one in files if one.status != "D" and one.path not in in_the_way]
    with snapshots.copy_of_index(git) as private:
        private.run("read-tree", tree)
        private.run("checkout-index", "--force", "-z", "--stdin", input=nul_list(wanted))
    for entry in (one for one in files if one.path in wanted):
        _put_back_copy(folder, entry, copies, modes.get(entry.path))
    return sorted([*in_the_way, *links])


def _keep_copies(folder: Path, entries: Sequence[RawEntry], copies: Path) -> dict[str, int]:
    """A blob lacks what a filter strips, some line endings and most permissions. Returns those."""
    modes = {}
    for entry in entries:
        file = folder / entry.path
        if entry.status != "A" and file.is_file() and not file.is_symlink():
            copy = make_private_folder(copies) / _name_of_copy(entry.path, entry.old_id)
            copy.unlink(missing_ok=True)
            shutil.copy(file, copy)
            modes[entry.path] = stat.S_IMODE(file.stat().st_mode)
    return modes


def _put_back_copy(folder: Path, entry: RawEntry, copies: Path, old_mode: int | None) -> None:
    """git's word on whether the file can be run stands."""
    file = folder / entry.path
    if file.is_symlink():
        return
    is_executable = bool(file.stat().st_mode & stat.S_IXUSR)
    mode = old_mode
    if (copy := copies / _name_of_copy(entry.path, entry.new_id)).exists():
        shutil.copyfile(copy, file)
        mode = stat.S_IMODE(copy.stat().st_mode)
    if mode is not None and bool(mode & stat.S_IXUSR) == is_executable:
        file.chmod(mode)


def _name_of_copy(path: str, blob: str) -> str:
    return f"{blob}-{sha256(os.fsencode(path)).hexdigest()[:16]}"


def is_taken(folder: Path, path: str) -> bool:
    parents = (folder / parent for parent in Path(path).parents[:-1])
    is_under_a_file = any(one.is_symlink() or one.is_file() for one in parents)
    return is_under_a_file or os.path.lexists(folder / path)


def _move_branch(git: Git, worktree: OpenWorktree, heads: Sequence[str]) -> None:
    """Only the task's own branch moves, even if the agent has switched to another."""
    branch = f"refs/heads/{worktree.branch}"
    head, *merged = heads
    git.run("update-ref", "-m", "reset: moving to a checkpoint", branch, head)
    git.run("symbolic-ref", "HEAD", branch)
    git.run("reset", "--quiet", "--mixed", head)
    for other in merged:
        git.git_path("MERGE_HEAD").write_text(f"{other}\n")
        title = f"Merge branch '{worktree.target}' into {worktree.branch}\n"
        git.git_path("MERGE_MSG").write_bytes(os.fsencode(title))


async def check_may_rewind(work: Work) -> None:
    machine.check_may_rewind(work.task, work.facts)
    await asyncio.to_thread(
        committing.check_no_operation, work.live.open_worktree(work.environ).git
    )
