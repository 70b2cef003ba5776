"""Takes a deleted message's text out of the tasks, and out of the commits made from it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from panepal.errors import PanepalError
from panepal.git.command import Git
from panepal.mail.model.deleted_text import MARK, DeletedText
from panepal.mail.model.message import SHORT_ID
from panepal.tasks import redacting
from panepal.tasks.record import TaskRecord
from panepal.team.tasks.board import TaskBoard


async def forget(board: TaskBoard, id: str, deleted: DeletedText) -> list[str]:
    """Returns a sentence for each place that still has the text."""
    kept: list[str] = []
    project = board.repository(board.environ).git
    for task in list(board.tasks):
        record = task.record
        if record.id == id[SHORT_ID] and record.text:
            record.text = MARK
            if record.branch:
                board.stop_job(task)  # A merge that is under way would land the text.
                async with task.lock:
                    kept += await asyncio.to_thread(_forget_in_git, project, record, deleted)
        if record.check:
            record.check = replace(record.check, output=deleted.removed_from(record.check.output))
        record.comments = [
            replace(one, text=deleted.removed_from(one.text), code=deleted.removed_from(one.code))
            for one in record.comments
        ]
    if board.tasks:
        await board.save()
        if commits := await asyncio.to_thread(_commits_with, project, deleted):
            kept.append(f"Its text is still in the message of the commit {', '.join(commits)}.")
    return kept


def _commits_with(project: Git, deleted: DeletedText) -> list[str]:
    with suppress(PanepalError):  # Without git there are none.
        return redacting.commits_with(project, deleted.is_in)
    return []


def _forget_in_git(project: Git, record: TaskRecord, deleted: DeletedText) -> list[str]:
    kept = []
    folder = Path(record.folder or "")
    work = project.at(folder) if record.folder and (folder / ".git").exists() else None
    try:
        if redacting.redact_commits(
            project, work, record.id, record.branch or "", deleted.removed_from
        ):
            kept.append(
                f"Commits that had its text were replaced. To delete the old ones now, run "
                f"'git gc --prune=now' in {project.folder}."
            )
    except (PanepalError, OSError) as error:
        kept.append(f"The commits of task {record.id} may still have its text. {error}")
    if record.pull_request:
        kept.append(f"Its text was pushed, and is in {record.pull_request}.")
    return kept
