"""Takes a hunk or a file out of a task's change, and puts it back.

A drop is a rewind of one file. The whole content is stored among the task's rewinds before any file
is written, so `panepal rewind` can bring it back even after a crash.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from panepal.errors import BadInput, NotFound
from panepal.git import changes
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.git.diffs import FileDiff, Hunk, diff_between
from panepal.mail.model.types import Conflict
from panepal.tasks import checkpoints, machine, snapshots
from panepal.tasks.model import Checkpoint, Drop, FileVersion
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree
from panepal.text import one_line

_Files = dict[str, FileVersion | None]
"""What is to be at each path, if anything."""

_START_OF_A_LINE = 1000


async def drop(work: Work, path: str, version: str, hunk: int | None) -> str:
    """Returns what was dropped, in words."""
    async with _holding_files(work) as worktree:
        present = await checkpoints.present_state(work)
        change = (await work.look()).change
        if change.tree != present.tree:
            raise _has_changed(path)
        dropped = await asyncio.to_thread(_prepare, worktree, change, path, version, hunk)
        rewinds = (*work.attempt.rewinds, replace(present, drop=dropped))
        await work.update(work.task.with_attempt(rewinds=rewinds))
        await _write(work, worktree, change, dropped.tree)
    await work.board.tell(
        work.attempt.agent,
        f"The user has dropped {json.dumps(dropped.name)} from your change, so your folder is not "
        "as you remember it. Do not redo that unless you are asked to. This needs no answer.",
        wake=False,
    )
    return dropped.name


async def undo(work: Work) -> str:
    """Puts back the last drop that is not undone, and keeps the edits made since."""
    async with _holding_files(work) as worktree:
        rewinds = list(work.attempt.rewinds)
        place = max((at for at, one in enumerate(rewinds) if one.drop), default=None)
        if place is None or not (dropped := rewinds[place].drop):
            raise NotFound("Nothing has been dropped from this change.")
        change = (await work.look()).change
        before = rewinds[place].tree or ""
        tree = await asyncio.to_thread(_with_undone, worktree, change.tree, before, dropped.tree)
        if tree is None:
            raise Conflict(
                f"Cannot put back {dropped.name}, as that has been edited since. To put all files "
                f"back to before the drop, run: panepal rewind {work.task.id} u{place + 1}"
            )
        await _write(work, worktree, change, tree)
        rewinds[place] = replace(rewinds[place], drop=None)
        await work.update(work.task.with_attempt(rewinds=tuple(rewinds)))
    told = f"The user has put {json.dumps(dropped.name)} back. This needs no answer."
    await work.board.tell(work.attempt.agent, told, wake=False)
    return dropped.name


@asynccontextmanager
async def _holding_files(work: Work) -> AsyncIterator[OpenWorktree]:
    """Neither a wake nor a stage of the task begins meanwhile."""
    live = work.live
    name = work.attempt.agent or ""
    worktree = machine.check_has_worktree(work.task)
    if worktree.branch is None:
        raise BadInput(
            f"{work.task.name} has no worktree, and panepal changes nothing in {worktree.folder}. "
            "Edit the file there."
        )
    await work.board.agents.finish_turns(name)
    await checkpoints.check_may_rewind(work)
    for one in (live, *work.board.others_on_the_branch(live)):
        if one.doing:
            raise Conflict(f"{one.task.name} is busy: {one.doing}. Try again afterwards.")
    with work.board.agents.holding_wakes(name):
        async with live.lock:
            machine.check_may_rewind(work.task, work.facts)
            yield live.open_worktree(work.environ)


async def _write(work: Work, worktree: OpenWorktree, present: Change, tree: str) -> None:
    def write() -> dict[str, int]:
        done = checkpoints.restore(worktree, present, Checkpoint(present.tree), Checkpoint(tree))
        _track_again(worktree, present.base, done.paths)
        return done.exposed

    exposed = await asyncio.to_thread(write)
    work.live.task = work.task.with_worktree(not_its_own={**worktree.not_its_own, **exposed})
    await work.note_own_change()
    await work.board.save()


def _track_again(worktree: OpenWorktree, base: str, paths: Sequence[str]) -> None:
    """After `git rm`, a file that is ignored or large would count as deleted though it is back."""
    git = worktree.git.without_hooks()
    reader = snapshots.with_store(git, worktree.store)
    gone = changes.raw_entries(reader, "diff-index", "--cached", "--diff-filter=D", base, "--")
    snapshots.stage(git, (one.path for one in gone if one.path in paths))


def _prepare(
    worktree: OpenWorktree, change: Change, path: str, version: str, hunk: int | None
) -> Drop:
    git = snapshots.with_store(worktree.git, worktree.store)
    files = diff_between(git, change.base, change.tree, change.only_named).files
    file = next((one for one in files if (one.stat.path, one.version) == (path, version)), None)
    if file is None or not (hunk is None or 0 <= hunk < len(file.hunks())):
        raise _has_changed(path)
    name = one_line(path)
    if file.stat.is_only_named:
        raise BadInput(f"panepal has no copy of {name} for an undo. Leave it out when you merge.")
    old_path = file.stat.old_path or path
    old = _version_in(git, change.base, old_path)
    if changes.SUBMODULE_MODE in (file.mode, old and old.mode):
        raise BadInput(f"{name} is a submodule, which cannot be dropped. Ask the agent to undo it.")
    # The hunk of a file that is new, deleted or of another type is all of it.
    if hunk is None or file.stat.status not in "MR":
        wanted: _Files = {path: None, old_path: old}
    else:
        chosen = file.hunks()[hunk]
        wanted = {path: FileVersion(file.mode, _without_hunk(git, file, chosen))}
        first = next(line for line in chosen.lines if line.sign in "+-")
        name = f"the hunk at {name}:{first.new or chosen.new.start + chosen.lines.index(first)}"
    tree = _tree_with(git, change.tree, wanted)
    _check_has_room(git, change.tree, tree, wanted)
    return Drop(name, tree)


def _has_changed(path: str) -> Conflict:
    return Conflict(f"{one_line(path, 200)} has changed since it was shown. Look at it again.")


def _without_hunk(git: Git, file: FileDiff, hunk: Hunk) -> str:
    """Returns a blob. It is cut from the two versions' bytes, so line endings stay as they are."""
    old = _lines_of(git, file.old_id)
    new = _lines_of(git, file.new_id)
    for line in hunk.lines:
        for lines, number in ((old, line.old), (new, line.new)):
            shown = os.fsencode(line.text[:_START_OF_A_LINE])
            if number and not b"".join(lines[number - 1 : number]).startswith(shown):
                name = one_line(file.stat.path)
                raise BadInput(f"git stores {name} in another form than this. Drop the whole file.")
    new[hunk.new.start - 1 : hunk.new.stop - 1] = old[hunk.old.start - 1 : hunk.old.stop - 1]
    content = os.fsdecode(b"".join(new))
    return git.run("hash-object", "-w", "--no-filters", "--stdin", input=content)


def _lines_of(git: Git, blob: str) -> list[bytes]:
    with git.stream("cat-file", "blob", blob) as content:
        return content.readlines()


def _with_undone(worktree: OpenWorktree, present: str, before: str, after: str) -> str | None:
    """The present content without the step from `before` to `after`. None if they conflict."""
    git = snapshots.with_store(worktree.git, worktree.store)
    paths = [one.path for one in changes.raw_entries(git, "diff-tree", "-r", before, after)]
    source = before
    if any(_version_in(git, present, path) != _version_in(git, after, path) for path in paths):
        base = changes.commit_tree(git, after, [])
        sides = (changes.commit_tree(git, tree, [base]) for tree in (present, before))
        merged = changes.merge_tree(git, *sides)
        if merged is None or merged.conflicts:
            return None
        source = merged.tree
        paths = [one.path for one in changes.raw_entries(git, "diff-tree", "-r", present, source)]
    wanted = {path: _version_in(git, source, path) for path in paths}
    tree = _tree_with(git, present, wanted)
    _check_has_room(git, present, tree, wanted)
    return tree


def _version_in(git: Git, tree: str, path: str) -> FileVersion | None:
    literal = git.with_variables(GIT_LITERAL_PATHSPECS="1")
    for entry in literal.paths("ls-tree", "-z", tree, "--", path):
        mode, kind, id = entry.partition("\t")[0].split()
        if kind != "tree":
            return FileVersion(mode, id)
    return None


def _tree_with(git: Git, tree: str, files: _Files) -> str:
    removals = [f"0 {'0' * len(tree)}\t{path}\0" for path, one in files.items() if not one]
    additions = [f"{one.mode} {one.blob}\t{path}\0" for path, one in files.items() if one]
    with snapshots.copy_of_index(git) as private:
        private.run("read-tree", tree)
        private.run("update-index", "-z", "--index-info", input="".join(removals + additions))
        return private.run("write-tree")


def _check_has_room(git: Git, present: str, tree: str, wanted: _Files) -> None:
    """A folder, another file of the change or an ignored one may have taken a file's place."""
    for entry in changes.raw_entries(git, "diff-tree", "-r", present, tree):
        is_taken = entry.status == "A" and checkpoints.is_taken(git.folder, entry.path)
        if entry.path not in wanted or is_taken:
            raise Conflict(f"Another file is in the way at {one_line(entry.path)}. Move it first.")
