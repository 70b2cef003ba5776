"""Tasks, and the page of one: its story, comments on its lines, and approval."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError
from panepal.git.diffs import FileDiff
from panepal.hub.web.pages.assigning import Project, project_of
from panepal.hub.web.pages.review import read_diff, review_of
from panepal.hub.web.rendering import digest
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.mail.model.message import Message
from panepal.mail.operations import history as mail_history
from panepal.mail.store.queries.pages import PAGE_BODY_LENGTH
from panepal.tasks import history
from panepal.tasks.model import Comment, Summary
from panepal.tasks.operations import landing, review, tasks
from panepal.tasks.record import load_tasks
from panepal.tasks.status import TaskView
from panepal.text import counted
from panepal.views.comment_lines import edits_for, find_line

_MOST_ENDED = 20
_LONGEST_UNFOLDED = 8000


class TeamTasks(NamedTuple):
    channel: str
    tasks: Sequence[TaskView]
    trouble: str | None = None
    project: Project | None = None
    ready: Sequence[TaskView] = ()
    """Those that can be merged together."""


class Record(NamedTuple):
    text: str
    said: Sequence[history.Said]
    totals: Summary | None
    """None until it has ended."""
    attached: Sequence[str]
    request: Message | None
    """The message that has those files, once it is sent."""


async def all_tasks(visit: Visit) -> View:
    home = visit.home
    teams = await asyncio.gather(*(_listed(visit, channel) for channel in home.teams))
    stopped = [channel for channel in home.channels_with_team() if channel not in home.teams]
    return View("tasks.html", "Tasks", {"teams": teams, "stopped": stopped}, tuple(home.teams))


async def team_tasks(visit: Visit, channel: str) -> View:
    values = {"teams": [await _listed(visit, visit.home.check_channel(channel))], "stopped": []}
    is_stopped = channel not in visit.home.teams
    return View("tasks.html", f"Tasks · {channel}", values, (channel,), is_polled=is_stopped)


async def _listed(visit: Visit, channel: str) -> TeamTasks:
    try:
        found = (await _snapshots(visit, channel))[::-1]
        ready = await _ready(visit, channel, found)
    except PanepalError as error:
        return TeamTasks(channel, (), str(error))
    work = [task for task in found if task.is_assigned or (task.change and task.change.files)]
    ended = [task for task in work if not task.is_open][:_MOST_ENDED]
    listed = [*(task for task in work if task.is_open), *ended]
    return TeamTasks(channel, listed, project=await _project(visit, channel), ready=ready)


async def _ready(visit: Visit, channel: str, found: Sequence[TaskView]) -> list[TaskView]:
    """The host may ask git for this, so a stream asks again only when a task has changed."""
    still_open = {task.id: task for task in found if task.is_open and task.change}
    if not visit.options.control or len(still_open) < 2:
        return []
    ids = await visit.once(
        ("ready", channel),
        lambda: visit.home.ask_any_team(channel, landing.ready_to_merge),
        version=[(one.id, one.stage, one.change, one.findings) for one in found],
    )
    return [still_open[id] for id in ids if id in still_open and still_open[id].stage == "ready"]


async def _snapshots(visit: Visit, channel: str) -> Sequence[TaskView]:
    home = visit.home
    if trouble := home.troubles.get(channel):
        raise PanepalError(trouble)
    if channel in home.teams:
        visit.forget(("tasks", channel))
        # Only a page that is being opened needs git to be asked about every task.
        is_opening = visit.request.method != "POST" and not visit.is_stream
        return await home.ask(channel, tasks.task_views, is_opening)
    if home.progress.is_busy(channel):
        return await home.ask_any_team(channel, tasks.task_views, False)
    # Each look starts a host, so a stream looks again only when the stored tasks have changed.
    stored = await asyncio.to_thread(load_tasks, home.address(channel))
    return await visit.once(
        ("tasks", channel),
        lambda: home.ask_any_team(channel, tasks.task_views, True),
        version=(home.progress.last_ended, stored),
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
    values["is_held_by_one_comment"] = _is_held_by_one_comment(task)
    values["longest_unfolded"] = _LONGEST_UNFOLDED
    values["longest_mail"] = PAGE_BODY_LENGTH
    values["project"] = await _project(visit, channel)
    values["record"] = await visit.once(
        "record",
        lambda: asyncio.to_thread(_read_record, visit, channel, id),
        version=(task.state, task.stage, task.turns, len(task.findings)),
    )
    pinned = {}
    is_pinned = not visit.is_stream or visit.query("tree")
    if task.change and is_pinned and not task.is_gone:
        base = visit.query("base") or task.change.base
        tree = visit.query("tree") or task.change.tree
        pinned = {"base": base, "tree": tree}
        try:
            diff = await visit.once("diff", lambda: read_diff(visit, channel, id, base, tree))
            values |= review_of(visit, task, diff)
        except PanepalError as error:
            values["trouble"] = str(error)
    has_begun_since = task.change and not (is_pinned or task.is_gone)
    values["is_outdated"] = has_begun_since or values.get("has_moved_on")
    title = f"{task.title} · {channel}"
    is_stopped = channel not in visit.home.teams
    return View("task.html", title, values, (channel,), pinned=pinned, is_polled=is_stopped)


def _is_held_by_one_comment(task: TaskView) -> bool:
    return task.lands_by_itself and task.stage != "planning" and len(task.comments) == 1


def _read_record(visit: Visit, channel: str, id: str) -> Record | None:
    """An agent's own work has none."""
    address = visit.home.address(channel)
    task = next((one for one in history.all_tasks(address) if one.id == id), None)
    if task is None:
        return None
    mail = visit.home.mail(channel)
    said = history.conversation(address, mail, task)
    request = None
    if task.options.attachments:
        with suppress(NotFound):  # A queued task has no request yet.
            request = mail_history.get(mail, id)
    return Record(task.text, said, history.totals(task), task.options.attachments, request)


async def comment(visit: Visit, channel: str, id: str) -> Done:
    """The form gives the line by its number in the diff that is shown."""
    written = Comment(
        unquote(visit.field("path"), errors="surrogateescape"),
        number(visit.field("line"), "line"),
        visit.field("body"),
        is_on_removed_line=visit.field("side") == "old",
        # With no code, the host would take that of a newer content for an empty line.
        code=unquote(visit.field("code"), errors="surrogateescape") or "\n",
    )
    task = await find_task(visit, channel, id)
    stored = task.comments
    files = await _shown_files(visit, channel, id)
    line = find_line(files, written)

    def is_replaced(old: Comment) -> bool:
        return find_line(files, old) == line if line else old.place == written.place

    wanted = [one for one in stored if not is_replaced(one)]
    if written.text.strip():
        # An edit keeps the comment's test and its range.
        old = next(filter(is_replaced, stored), None)
        wanted.append(replace(old, text=written.text) if old else written)
    if _is_held_by_one_comment(task) and not wanted and not visit.options.control:
        raise NotAllowed(
            "Removing this task's last comment would merge it. Restart the console with --control."
        )
    await _store_comments(visit, channel, id, edits_for(files, stored, wanted))
    return Done(visit.link("tasks", channel, id))


async def send_comments(visit: Visit, channel: str, id: str) -> Done:
    """A text in the form is one more comment, on the plan."""
    task = await find_task(visit, channel, id)
    files: Sequence[FileDiff] = ()
    # The agent needs the numbers that the lines have now, and the page may show older ones.
    if task.change and not task.is_gone:
        files = (await read_diff(visit, channel, id, task.change.base, task.change.tree)).files
    edits = edits_for(files, task.comments, task.comments)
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
    return (await read_diff(visit, channel, id, visit.field("base"), tree)).files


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
    Route("POST", "/tasks/{channel}/{id}/comment", comment),
    Route("POST", "/tasks/{channel}/{id}/send-comments", send_comments),
    Route("POST", "/tasks/{channel}/{id}/seen", mark_seen),
    Route("POST", "/tasks/{channel}/{id}/approve", approve),
]
