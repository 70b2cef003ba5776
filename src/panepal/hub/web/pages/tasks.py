"""Tasks, and the review of one: its story, its diff, comments on its lines, and approval."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError
from panepal.git.diffs import Diff, DiffLine, FileDiff
from panepal.hub.web.pages.assigning import Project, project_of
from panepal.hub.web.rendering import digest
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.tasks import history
from panepal.tasks.model import Comment, Finding, Summary
from panepal.tasks.operations import attempts, review, tasks
from panepal.tasks.status import TaskView
from panepal.text import counted
from panepal.views.comment_lines import edits_for, find_line
from panepal.views.comparison import figures_of

# Files beyond this many lines get a page each, so that a phone is not kept waiting.
_MOST_LINES = 1500
_MOST_ENDED = 20
MOST_HELD = 20
_MOST_SAID = 20
_LONGEST_SAID = 8000


class TeamTasks(NamedTuple):
    channel: str
    tasks: Sequence[TaskView]
    trouble: str | None = None
    project: Project | None = None

    @property
    def ready(self) -> list[TaskView]:
        """Choosing among rivals is the user's job."""
        racing = Counter(task.race for task in self.tasks if task.race and task.is_open)
        return [
            task
            for task in self.tasks
            if task.stage == "ready" and task.branch and task.change and racing[task.race or ""] < 2
        ]


class Record(NamedTuple):
    text: str
    said: Sequence[history.Said]
    totals: Summary | None
    """None until it has ended."""


async def all_tasks(visit: Visit) -> View:
    home = visit.home
    teams = await asyncio.gather(*(_listed(visit, channel) for channel in home.teams))
    stopped = [channel for channel in home.channels_with_tasks() if channel not in home.teams]
    return View("tasks.html", "Tasks", {"teams": teams, "stopped": stopped}, tuple(home.teams))


async def team_tasks(visit: Visit, channel: str) -> View:
    values = {"teams": [await _listed(visit, visit.home.check_channel(channel))], "stopped": []}
    return View("tasks.html", f"Tasks · {channel}", values, (channel,))


async def _listed(visit: Visit, channel: str) -> TeamTasks:
    try:
        found = (await _snapshots(visit, channel))[::-1]
    except PanepalError as error:
        return TeamTasks(channel, (), str(error))
    work = [task for task in found if task.is_assigned or (task.change and task.change.files)]
    ended = [task for task in work if not task.is_open][:_MOST_ENDED]
    listed = [*(task for task in work if task.is_open), *ended]
    return TeamTasks(channel, listed, project=await _project(visit, channel))


async def _snapshots(visit: Visit, channel: str) -> Sequence[TaskView]:
    home = visit.home
    if trouble := home.troubles.get(channel):
        raise PanepalError(trouble)
    if channel in home.teams:
        visit.forget(channel)
        # Only a page that is being opened needs git to be asked about every task.
        is_opening = visit.request.method != "POST" and not visit.is_stream
        return await home.ask(channel, tasks.task_views, is_opening)
    # Nothing changes in a stopped team, and each look would start a host.
    return await visit.once(
        channel, lambda: visit.home.ask_any_team(channel, tasks.task_views, True)
    )


async def find_task(visit: Visit, channel: str, id: str) -> TaskView:
    task = next((one for one in await _snapshots(visit, channel) if one.id == id), None)
    if task is None:
        raise NotFound(f"Channel {channel!r} has no task {id[:40]!r}. Choose one under Tasks.")
    return task


async def _project(visit: Visit, channel: str) -> Project | None:
    """A wrong setting must not hide the tasks. An action that it stops will name it."""
    with suppress(PanepalError):
        return await project_of(visit, channel)
    return None


async def task_page(visit: Visit, channel: str, id: str) -> View:
    """The diff holds still at the content that the page was opened with."""
    task = await find_task(visit, channel, id)
    values: dict[str, Any] = {"channel": channel, "task": task, "diff": None, "trouble": None}
    values["held"] = task.held[:MOST_HELD]
    values["project"] = await _project(visit, channel)
    values["record"] = await visit.once(
        (id, task.state, task.stage, task.turns, len(task.findings)),
        lambda: asyncio.to_thread(_read_record, visit, channel, id),
    )
    pinned = {}
    is_pinned = not visit.is_stream or visit.query("tree")
    if task.change and is_pinned and not task.is_gone:
        base = visit.query("base") or task.change.base
        tree = visit.query("tree") or task.change.tree
        pinned = {"base": base, "tree": tree}
        try:
            diff = await visit.once(
                (base, tree),
                lambda: visit.home.ask_any_team(channel, review.read_diff_between, id, base, tree),
            )
            values |= _review(task, diff, visit.query_number("file"))
        except PanepalError as error:
            values["trouble"] = str(error)
    return View("task.html", f"{task.title} · {channel}", values, (channel,), pinned=pinned)


def _review(task: TaskView, diff: Diff, only_file: int | None) -> dict[str, Any]:
    if only_file is not None and only_file >= len(diff.files):
        raise BadInput("The change has no such file. Open the task again.")
    files: list[tuple[int, FileDiff, bool]] = []
    room = _MOST_LINES
    for place, file in enumerate(diff.files):
        if only_file in (None, place):
            is_shown = only_file is not None or len(file.lines) <= room
            if is_shown:
                room -= len(file.lines)
            files.append((place, file, is_shown))
    shown = {place for place, _, is_shown in files if is_shown}
    comments: defaultdict[tuple[int, DiffLine], list[Comment]] = defaultdict(list)
    other_comments: list[Comment] = []
    for comment in task.comments:
        found = find_line(diff.files, comment)
        (comments[found] if found and found[0] in shown else other_comments).append(comment)
    findings: defaultdict[tuple[int, DiffLine], list[Finding]] = defaultdict(list)
    for finding in task.findings:
        if finding.is_open and (found := find_line(diff.files, finding.comment)):
            findings[found].append(finding)
    return {
        "diff": diff,
        "files": files,
        "only_file": only_file,
        "comments": dict(comments),
        "findings": dict(findings),
        "other_comments": other_comments,
        "has_moved_on": task.change is not None and task.change.tree != diff.tree,
    }


def _read_record(visit: Visit, channel: str, id: str) -> Record | None:
    """An agent's own work has none."""
    address = visit.home.address(channel)
    task = next((one for one in history.all_tasks(address) if one.id == id), None)
    if task is None:
        return None
    said = history.conversation(address, visit.home.mail(channel), task)[-_MOST_SAID:]
    said = [one._replace(text=one.text[:_LONGEST_SAID]) for one in said]
    return Record(task.text, said, history.totals(task))


async def race_page(visit: Visit, channel: str, id: str) -> View:
    rivals = await visit.home.ask_any_team(channel, attempts.compare, id)
    values = {"channel": channel, "id": id, "rivals": rivals, "figures_of": figures_of}
    return View("race.html", f"A race · {channel}", values | {"live": None})


async def comment(visit: Visit, channel: str, id: str) -> Done:
    """The form gives the line by its number in the diff that is shown."""
    written = Comment(
        unquote(visit.field("path"), errors="surrogateescape"),
        number(visit.field("line"), "line"),
        visit.field("body"),
        is_on_removed_line=visit.field("side") == "old",
        code=unquote(visit.field("code"), errors="surrogateescape"),
    )
    stored = (await find_task(visit, channel, id)).comments
    files = await _shown_files(visit, channel, id)
    line = find_line(files, written)

    def is_replaced(old: Comment) -> bool:
        return find_line(files, old) == line if line else old.place == written.place

    wanted = [one for one in stored if not is_replaced(one)]
    if written.text.strip():
        test = next((one.test for one in stored if is_replaced(one)), None)
        wanted.append(replace(written, test=test))
    await _store_comments(visit, channel, id, edits_for(files, stored, wanted))
    return Done(visit.link("tasks", channel, id))


async def send_comments(visit: Visit, channel: str, id: str) -> Done:
    """A text in the form is one more comment, on the plan."""
    task = await find_task(visit, channel, id)
    edits = edits_for(await _shown_files(visit, channel, id), task.comments, task.comments)
    if text := visit.field("body").strip():
        check_plan_waits(visit, task)
        if all(one.text != text for one in task.comments):
            edits.append(Comment("", 0, text))
    await _store_comments(visit, channel, id, edits)
    count = await visit.home.ask_any_team(channel, review.send_comments, id)
    return Done(visit.link("tasks", channel, id), f"Sent {counted(count, 'comment')}.")


async def _shown_files(visit: Visit, channel: str, id: str) -> Sequence[FileDiff]:
    if not (tree := visit.field("tree")):
        return ()
    read = review.read_diff_between
    return (await visit.home.ask_any_team(channel, read, id, visit.field("base"), tree)).files


async def _store_comments(visit: Visit, channel: str, id: str, edits: Sequence[Comment]) -> None:
    for edit in edits:
        await visit.home.ask_any_team(channel, review.set_comment, id, edit)


async def mark_seen(visit: Visit, channel: str, id: str) -> Done:
    await visit.home.ask_any_team(channel, review.mark_diff_seen, id, seen_tree(visit))
    return Done(visit.link("tasks", channel, id))


async def approve(visit: Visit, channel: str, id: str) -> Done:
    tree = seen_tree(visit)
    task = await find_task(visit, channel, id)
    if task.stage == "planning":
        raise BadInput("The task is still being planned. Approve its plan first.")
    if task.lands_by_itself and not visit.options.control:
        raise NotAllowed("Approving this task would merge it. Restart the console with --control.")
    await visit.home.ask_any_team(channel, review.approve, id, tree)
    return Done(visit.link("tasks", channel, id), "Approved.")


def check_plan_waits(visit: Visit, task: TaskView) -> None:
    """This also keeps a form that is sent again from acting twice."""
    if task.waits_for != "plan" or visit.field("plan") != digest(task.plan or ""):
        raise BadInput("That plan has been answered already, or has changed. Look at it again.")


def seen_tree(visit: Visit) -> str:
    if not (tree := visit.field("tree")):
        raise BadInput("The form does not say which content you saw. Load the page again.")
    return tree


ROUTES = [
    Route("GET", "/tasks", all_tasks),
    Route("GET", "/tasks/{channel}", team_tasks),
    Route("GET", "/tasks/{channel}/{id}", task_page),
    Route("GET", "/tasks/{channel}/{id}/race", race_page),
    Route("POST", "/tasks/{channel}/{id}/comment", comment),
    Route("POST", "/tasks/{channel}/{id}/send-comments", send_comments),
    Route("POST", "/tasks/{channel}/{id}/seen", mark_seen),
    Route("POST", "/tasks/{channel}/{id}/approve", approve),
]
