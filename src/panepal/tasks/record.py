"""`teams/CHANNEL/tasks.json`: what is kept of the tasks, beside their requests and git.

A task that ended long ago moves to a file of its own in `ended/`, which has the same format.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from panepal.agent_spec import AgentSpec
from panepal.git.changes import Change
from panepal.ipc.address import TeamAddress
from panepal.jsonfile import read_json, write_json
from panepal.names import HUMAN
from panepal.tasks import model
from panepal.tasks.model import Attempt, Comment, HeldFile, Stage, Task, Verdict

VERSION = 4


@dataclass
class TasksRecord:
    tasks: list[Task] = field(default_factory=list)
    lead: str | None = None
    check: str | None = None
    """The user's, for a project whose file names none. It is empty if they want none."""


def tasks_path(address: TeamAddress) -> Path:
    return address.folder / "tasks.json"


def save_tasks(address: TeamAddress, record: TasksRecord) -> None:
    write_json(tasks_path(address), msgspec.to_builtins(record), VERSION)


def load_tasks(address: TeamAddress) -> TasksRecord:
    return _read(tasks_path(address))


def archive_task(address: TeamAddress, task: Task) -> None:
    record = msgspec.to_builtins(TasksRecord([task]))
    write_json(address.folder / "ended" / f"{task.id}.json", record, VERSION)


def load_archive(address: TeamAddress) -> list[Task]:
    paths = sorted(address.folder.glob("ended/*.json"), key=os.path.getmtime)
    return [task for path in paths for task in _read(path).tasks]


def _read(path: Path) -> TasksRecord:
    fix = "Move that file away; the tasks' branches stay."
    return read_json(path, _parse, fix, (1, 2, 3, VERSION)) or TasksRecord()


def _parse(document: dict[str, Any]) -> TasksRecord:
    if document["version"] < 3:
        flat = msgspec.convert(document.get("tasks", []), list[_FlatTask])
        lead = msgspec.convert(document.get("lead"), str | None)
        return TasksRecord([_migrate(task) for task in flat], lead)
    record = msgspec.convert(document, TasksRecord)
    if not all(task.attempts for task in record.tasks):
        raise ValueError("A task has no attempt.")
    return record


@dataclass
class _FlatTask:
    """A task in versions 1 and 2, where its stage follows from the fields that are set."""

    id: str
    text: str
    owner: str = HUMAN
    agent: str | None = None
    after: str | None = None
    to_start: AgentSpec | None = None
    started_as: AgentSpec | None = None
    is_worker: bool = False
    folder: str | None = None
    subfolder: str = ""
    owns_worktree: bool = False
    branch: str | None = None
    target: str | None = None
    base: str | None = None
    last_fork: str | None = None
    setup: str | None = None
    request: str | None = None
    answered: str | None = None
    final_tree: str | None = None
    ending: str | None = None
    trouble: str | None = None
    final_change: Change | None = None
    check: Verdict | None = None
    failed_checks: int = 0
    approval: Verdict | None = None
    comments: tuple[Comment, ...] = ()
    seen_tree: str | None = None
    conflicts: tuple[str, ...] = ()
    conflict_tree: str | None = None
    handed_over: tuple[str, ...] = ()
    needs_answer: bool = False
    copied: tuple[str, ...] = ()
    not_its_own: dict[str, int] = field(default_factory=dict)
    told_of: tuple[str, ...] = ()
    held: tuple[HeldFile, ...] = ()
    held_tree: str | None = None
    left_behind: tuple[str, ...] = ()
    merging: str | None = None
    is_left_on_target: bool = False
    commit: str | None = None
    check_was_waived: bool = False
    pull_request: str | None = None
    check_mark: str | None = None


def _migrate(old: _FlatTask) -> Task:
    worktree = None
    if old.folder:
        worktree = model.Worktree(
            folder=old.folder,
            branch=old.branch,
            target=old.target,
            start=old.base,
            ends_with_task=old.owns_worktree,
            last_fork=old.last_fork,
            copied=old.copied,
            not_its_own=old.not_its_own,
            final_tree=old.final_tree,
        )
    if old.conflicts:
        obstacles = model.Obstacles(old.conflict_tree, conflicts=old.conflicts)
    else:
        obstacles = model.Obstacles(old.held_tree, held=old.held)
    attempt = Attempt(
        stage=_stage_with_detours(old),
        agent=old.agent,
        spec=old.to_start or old.started_as,
        is_worker=old.is_worker,
        worktree=worktree,
        review=model.Review(old.check, old.approval, old.comments, old.seen_tree),
        obstacles=obstacles,
        handed_conflicts=model.HandedConflicts(old.handed_over, old.needs_answer),
        pull_request=old.pull_request,
        # In version 1, each entry was a task's id, a blank and a path.
        known_overlaps=tuple(dict.fromkeys(entry.partition(" ")[0] for entry in old.told_of)),
        job_mark=old.check_mark,
    )
    return Task(old.id, old.text, (attempt,), old.owner, old.after)


def _stage_with_detours(old: _FlatTask) -> Stage:
    stage = _main_stage(old)
    if old.trouble and not old.ending:
        needs_consent = old.trouble.startswith("the project's commands have changed")
        stage = model.Blocked(stage, model.NEEDS_CONSENT if needs_consent else old.trouble)
    if old.merging and old.target:
        move = model.Move(old.target, old.merging, None, old.check_was_waived, old.left_behind)
        return model.Merging(stage, move=move)
    if old.merging == "" or old.is_left_on_target:
        return model.Merging(stage, is_in_worktree=True)
    return stage


def _main_stage(old: _FlatTask) -> Stage:
    match old.ending:
        case "merged":
            return model.Merged(old.commit, old.final_change, old.check_was_waived)
        case "discarded":
            return model.Discarded(old.final_change)
        case "cancelled":
            return model.Cancelled(old.answered, was_sent=old.request is not None)
    if old.request and old.trouble:  # Only its check could block a task that had been sent.
        return model.Checking(old.request, old.answered is None, old.failed_checks)
    if old.request and old.request != old.answered:
        return model.Writing(old.request, old.answered, old.failed_checks)
    if old.request or not old.text:
        return model.Ready(old.request)
    if old.owns_worktree and not old.to_start:
        return model.Setup(old.setup) if old.setup else model.Launching()
    if old.to_start and old.trouble and not old.trouble.startswith("it waits for"):
        has_worktree = old.to_start.worktree
        return model.Preparing(old.target, old.subfolder) if has_worktree else model.Launching()
    return model.Queued(old.target, old.subfolder)
