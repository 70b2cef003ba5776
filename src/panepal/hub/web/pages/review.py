"""Reading a task's diff: its lines, the comments and findings on them, and the marks for seen."""

from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from panepal.errors import BadInput
from panepal.hub.web.diffs import ColouredDiff, Pieces
from panepal.hub.web.visit import Done, Route, View, Visit, number
from panepal.tasks.operations import attempts, review
from panepal.tasks.status import TaskView
from panepal.views.comment_lines import find_end, find_line, number_of
from panepal.views.comparison import figures_of


async def read_diff(visit: Visit, channel: str, id: str, base: str, tree: str) -> ColouredDiff:
    home = visit.home
    return await home.diffs.get(
        (channel, id, base, tree),
        lambda: home.ask_any_team(channel, review.read_diff_between, id, base, tree),
    )


def review_of(visit: Visit, task: TaskView, diff: ColouredDiff) -> dict[str, Any]:
    """The values of `review.html`."""
    comments = []
    other_comments = []
    for comment in task.comments:
        if found := find_line(diff.files, comment):
            place, line = found
            end = comment.end_line and find_end(diff.files[place], comment, line)
            comments.append((place, line, replace(comment, line=number_of(line), end_line=end)))
        else:
            other_comments.append(comment)
    findings = [
        (*found, finding)
        for finding in task.findings
        if finding.is_open and (found := find_line(diff.files, finding.comment))
    ]
    return {
        "diff": diff,
        "pieces": Pieces(visit.is_stream),
        "seen": {place for place, file in enumerate(diff.files) if task.has_seen(file)},
        "comments": comments,
        "findings": findings,
        "commented": {note[0] for note in (*comments, *findings)},
        "other_comments": other_comments,
        "has_moved_on": task.change is not None and task.change.tree != diff.tree,
    }


async def lines_page(visit: Visit, channel: str, id: str) -> View:
    """One piece of a file. The script takes its lines out of this page."""
    diff = await read_diff(visit, channel, id, visit.query("base"), visit.query("tree"))
    place = number(visit.query("file"), "file")
    if place >= len(diff.files):
        raise BadInput("The change has no such file. Open the task again.")
    values = {
        "channel": channel,
        "id": id,
        "diff": diff,
        "place": place,
        "start": visit.query_number("start") or 0,
        "takes_comments": bool(visit.query("comments")),
        "live": None,
    }
    return View("lines.html", diff.files[place].stat.path, values)


async def race_page(visit: Visit, channel: str, id: str) -> View:
    rivals = await visit.home.ask_any_team(channel, attempts.compare, id)
    sides = [(one.task, ColouredDiff(one.diff)) for one in rivals if one.diff]
    places: dict[str, dict[str, int]] = {}
    for task, diff in sides:
        for place, file in enumerate(diff.files):
            places.setdefault(file.stat.path, {})[task.id] = place
    values = {
        "channel": channel,
        "id": id,
        "rivals": rivals,
        "figures_of": figures_of,
        "sides": sides,
        "places": places,
        "generated": {one.stat.path for _, diff in sides for one in diff.files if one.is_generated},
        "pieces": Pieces(visit.is_stream),
        "live": None,
    }
    return View("race.html", f"A race · {channel}", values)


async def mark_file_seen(visit: Visit, channel: str, id: str) -> Done:
    path = unquote(visit.field("path"), errors="surrogateescape")
    version = visit.field("version")
    is_seen = bool(visit.field("seen"))
    await visit.home.ask_any_team(channel, review.mark_file_seen, id, path, version, is_seen)
    return Done(visit.link("tasks", channel, id))


ROUTES = [
    Route("GET", "/tasks/{channel}/{id}/lines", lines_page),
    Route("GET", "/tasks/{channel}/{id}/race", race_page),
    Route("POST", "/tasks/{channel}/{id}/seen-file", mark_file_seen),
]
