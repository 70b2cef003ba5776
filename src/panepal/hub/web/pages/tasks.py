"""Tasks, and the review of one: its diff, comments on its lines, approval and merging."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.git.diffs import Diff, FileDiff
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.ipc.operation import P, R, TeamOperation
from panepal.tasks.model import Comment, MergeOptions
from panepal.tasks.operations import review, tasks
from panepal.tasks.status import TaskView
from panepal.text import counted

# Files beyond this many lines get a page each, so that a phone is not kept waiting.
_MOST_LINES = 1500
_MOST_ENDED = 20
_MOST_HELD = 20


class TeamTasks(NamedTuple):
    channel: str
    tasks: Sequence[TaskView]
    trouble: str | None = None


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
    return TeamTasks(channel, [*(task for task in work if task.is_open), *ended])


async def _snapshots(visit: Visit, channel: str) -> Sequence[TaskView]:
    home = visit.home
    if trouble := home.troubles.get(channel):
        raise PanepalError(trouble)
    if channel in home.teams:
        visit.forget(channel)
        return await home.ask(channel, tasks.task_views, not visit.is_stream)
    # Nothing changes in a stopped team, and each look would start a host.
    return await visit.once(channel, lambda: _ask(visit, channel, tasks.task_views, True))


async def _ask(
    visit: Visit,
    channel: str,
    operation: TeamOperation[Any, P, R],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> R:
    """With no time limit, since git and the project's hooks may be slow."""
    async with visit.home.host_for_tasks(channel):
        return await operation.ask_async(visit.home.address(channel), None, *args, **kwargs)


async def task_page(visit: Visit, channel: str, id: str) -> View:
    """The diff holds still at the content that the page was opened with."""
    task = next((one for one in await _snapshots(visit, channel) if one.id == id), None)
    if task is None:
        raise NotFound(f"Channel {channel!r} has no task {id[:40]!r}. Choose one under Tasks.")
    values: dict[str, Any] = {"channel": channel, "task": task, "diff": None, "trouble": None}
    values["held"] = task.held[:_MOST_HELD]
    pinned = {}
    is_pinned = not visit.is_stream or visit.query("tree")
    if task.change and is_pinned and not task.is_gone:
        base = visit.query("base") or task.change.base
        tree = visit.query("tree") or task.change.tree
        pinned = {"base": base, "tree": tree}
        try:
            diff = await visit.once(
                (base, tree),
                lambda: _ask(visit, channel, review.read_diff_between, id, base, tree),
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
    comments = {one.place: one for one in task.comments}
    in_view = {
        (file.stat.path, line.old if line.sign == "-" else line.new, line.sign == "-")
        for _, file, is_shown in files
        for line in (file.lines if is_shown and comments else ())
    }
    return {
        "diff": diff,
        "files": files,
        "only_file": only_file,
        "comments": comments,
        "other_comments": [one for place, one in comments.items() if place not in in_view],
        "has_moved_on": task.change is not None and task.change.tree != diff.tree,
    }


async def comment(visit: Visit, channel: str, id: str) -> Done:
    written = Comment(
        unquote(visit.field("path"), errors="surrogateescape"),
        number(visit.field("line"), "line"),
        visit.field("body"),
        is_on_removed_line=visit.field("side") == "old",
        code=visit.field("code"),
    )
    await _ask(visit, channel, review.set_comment, id, written)
    return Done(visit.link("tasks", channel, id))


async def send_comments(visit: Visit, channel: str, id: str) -> Done:
    count = await _ask(visit, channel, review.send_comments, id)
    return Done(visit.link("tasks", channel, id), f"Sent {counted(count, 'comment')}.")


async def mark_seen(visit: Visit, channel: str, id: str) -> Done:
    await _ask(visit, channel, review.mark_diff_seen, id, _seen_tree(visit))
    return Done(visit.link("tasks", channel, id))


async def approve(visit: Visit, channel: str, id: str) -> Done:
    await _ask(visit, channel, review.approve, id, _seen_tree(visit))
    return Done(visit.link("tasks", channel, id), "Approved.")


async def merge(visit: Visit, channel: str, id: str) -> Done:
    places = range(number(visit.field("held") or "0", "held"))
    held = {
        unquote(visit.field(f"held-{place}"), errors="surrogateescape"): visit.field(
            f"land-{place}"
        )
        for place in places[:_MOST_HELD]
    }
    options = MergeOptions(
        squash=bool(visit.field("squash")),
        seen_tree=_seen_tree(visit),
        no_check=bool(visit.field("no-check")),
        include=tuple(path for path, is_ticked in held.items() if is_ticked),
        exclude=tuple(path for path, is_ticked in held.items() if not is_ticked),
        into=visit.field("into").strip() or None,
    )
    outcome = await _ask(visit, channel, tasks.merge, id, visit.home.environ, options)
    return Done(visit.link("tasks", channel, id), outcome)


async def stop_merge(visit: Visit, channel: str, id: str) -> Done:
    await _ask(visit, channel, tasks.stop_merge, id)
    return Done(visit.link("tasks", channel, id))


async def hand_over_conflict(visit: Visit, channel: str, id: str) -> Done:
    environ = visit.home.environ
    outcome = await _ask(visit, channel, tasks.hand_over_conflict, id, environ, MergeOptions())
    return Done(visit.link("tasks", channel, id), outcome)


def _seen_tree(visit: Visit) -> str:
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
    Route("POST", "/tasks/{channel}/{id}/merge", merge, needs_control=True),
    Route("POST", "/tasks/{channel}/{id}/stop", stop_merge, needs_control=True),
    Route("POST", "/tasks/{channel}/{id}/hand-over", hand_over_conflict, needs_control=True),
]
