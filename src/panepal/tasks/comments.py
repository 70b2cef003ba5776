"""Takes a comment from the user or a reviewer, with the test that comes with it."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from panepal.errors import BadInput
from panepal.names import HUMAN
from panepal.tasks import machine, proofs, snapshots
from panepal.tasks.model import AddedTest, Comment
from panepal.tasks.work import Work

_LONGEST_OF_A_REVIEWER = 4000
_MOST_OF_A_REVIEWER = 30
_LONGEST_CODE = 1000


async def set_comment(work: Work, by: str, comment: Comment, test: str | None) -> None:
    # An edit that names no test keeps the one that the comment has.
    is_known = any(one.test == comment.test for one in work.attempt.review.comments_by(by))
    comment = replace(comment, by=by, test=comment.test if is_known else None)
    if comment.end_line == comment.line:
        comment = replace(comment, end_line=None)
    has_text = bool(comment.text.strip())
    if by != HUMAN:
        comment = _as_reviewers(work, comment)
    if has_text:
        _check_place(work, comment)
    if not (comment.path or comment.line):  # Comments on a plan have only a number.
        numbers = (one.line for one in work.attempt.review.comments if not one.path)
        comment = replace(comment, line=max(numbers, default=0) + 1)
    if has_text and comment.path and (by != HUMAN or not comment.code):
        comment = replace(comment, code=await _code_at(work, comment))
    if has_text and test:
        comment = replace(comment, test=await _take_test(work, by, test))
    others = (one for one in work.attempt.review.comments if not _replaces(comment, one))
    if comment.test and comment.test.path in {one.test.path for one in others if one.test}:
        raise BadInput(
            f"Another comment has the test {comment.test.path}, and it can prove only one. Put "
            "this one's in a file of its own."
        )
    if by != HUMAN:  # Its round may have ended meanwhile.
        machine.check_is_reviewing(work.task, by)
    comments = [one for one in work.attempt.review.comments if not _replaces(comment, one)]
    if has_text:
        comments.append(comment)
    await work.update(work.task.with_review(comments=tuple(comments)))


async def take_tests_again(work: Work, by: str) -> None:
    """A reviewer may have gone on with a test after naming it. A deleted one stays as it was."""
    folder = work.board.reviewers_folder(work.task, by)
    for old in work.attempt.review.comments_by(by):
        if old.test and os.path.lexists(folder / old.test.path):
            new = replace(old, test=await _take_test(work, by, old.test.path))
            comments = (new if one == old else one for one in work.attempt.review.comments)
            work.live.task = work.task.with_review(comments=tuple(comments))


def _as_reviewers(work: Work, comment: Comment) -> Comment:
    """Models like to give the whole path, which is that of their own copy."""
    if len(comment.text) > _LONGEST_OF_A_REVIEWER:
        raise BadInput(f"The comment is over {_LONGEST_OF_A_REVIEWER:,} characters. Shorten it.")
    if len(work.attempt.review.comments_by(comment.by)) >= _MOST_OF_A_REVIEWER and comment.text:
        raise BadInput(f"A round has at most {_MOST_OF_A_REVIEWER} findings. Send those you have.")
    folder = work.board.reviewers_folder(work.task, comment.by)
    if os.path.isabs(comment.path):
        return replace(comment, path=proofs.path_inside(folder, comment.path) or comment.path)
    return replace(comment, path=comment.path.removeprefix("./"))


async def _code_at(work: Work, comment: Comment) -> str:
    """With that, a comment can still be shown at its line once the file has changed."""
    if comment.by == HUMAN:
        change = (await work.look()).change
        tree = change.base if comment.is_on_removed_line else change.tree
    else:
        tree = machine.check_is_reviewing(work.task, comment.by).tree
    worktree = work.live.open_worktree(work.environ)
    git = await asyncio.to_thread(snapshots.with_store, worktree.git, worktree.store)
    text = await asyncio.to_thread(git.find, "cat-file", "blob", f"{tree}:{comment.path}") or ""
    lines = text.split("\n")
    numbers = (one for one in (comment.line, comment.end_line) if one and one <= len(lines))
    code = [lines[number - 1] for number in numbers]
    # A part of a line, or an encrypted one, matches none in the diff. The number alone does.
    if "\0" in text or any(len(line) > _LONGEST_CODE for line in code):
        return ""
    return "\n".join(code)


def _check_place(work: Work, comment: Comment) -> None:
    path = comment.path
    if not path:
        if work.task.is_planning:
            return
        raise BadInput("A comment needs a place and a text, as in: src/tax.py:12 'Round here'.")
    if comment.end_line is not None and comment.end_line < comment.line:
        raise BadInput("The range ends before it begins. Give it as in: src/tax.py:3-9.")
    folder = work.live.open_worktree(work.environ).git.folder
    is_changed = work.live.change and path in work.live.change.paths
    is_there = proofs.path_inside(folder, path) and os.path.lexists(folder / path)
    if comment.line < 1 or not (is_changed or is_there):
        where = folder if comment.by == HUMAN else "the writer's files"
        raise BadInput(
            f"There is no {path}:{comment.line} in {where}. Give the path from the project's root."
        )


async def _take_test(work: Work, by: str, given: str) -> AddedTest:
    worktree = work.live.open_worktree(work.environ)
    if not worktree.branch or work.task.is_planning:
        raise BadInput("--test is for a change in a worktree. Leave it out.")
    known = work.attempt.review.findings

    async def take(tree: str, folder: Path) -> AddedTest:
        return await asyncio.to_thread(proofs.take_test, worktree, tree, folder, given, known)

    if by != HUMAN:
        tree = machine.check_is_reviewing(work.task, by).tree
        return await take(tree, work.board.reviewers_folder(work.task, by))
    # The user writes their test in the task's folder, so it is compared with what was there before.
    check = work.attempt.review.check
    return await take(check.tree if check else (await work.look()).change.base, worktree.git.folder)


def _replaces(new: Comment, old: Comment) -> bool:
    """The user edits a line's one comment. A reviewer may find several faults in a line."""
    if (new.by, new.place) != (old.by, old.place):
        return False
    has_same_test = bool(new.test and old.test and new.test.path == old.test.path)
    return new.by == HUMAN or new.text.strip() in ("", old.text.strip()) or has_same_test
