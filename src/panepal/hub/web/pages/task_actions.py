"""All that --control lets the user do to a task. Its page is in `tasks`."""

from panepal.errors import BadInput
from panepal.hub.web.pages.tasks import check_plan_waits, find_task, seen_tree
from panepal.hub.web.visit import Done, Route, Visit
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import attempts, landing, review, tasks


def _options(visit: Visit) -> MergeOptions:
    ticked = visit.paths("land")
    message = visit.field("message").strip()
    return MergeOptions(
        squash=bool(visit.field("squash")),
        message=message if message not in ("", visit.field("drafted").strip()) else None,
        seen_tree=seen_tree(visit),
        no_check=bool(visit.field("no-check")),
        include=ticked,
        exclude=tuple(path for path in visit.paths("held") if path not in ticked),
        into=visit.field("into").strip() or None,
    )


async def merge(visit: Visit, channel: str, id: str) -> Done:
    home = visit.home
    said = await home.ask_any_team(channel, tasks.merge, id, home.environ, _options(visit))
    return _done(visit, channel, id, said)


async def open_pull_request(visit: Visit, channel: str, id: str) -> Done:
    home = visit.home
    options = _options(visit)
    said = await home.ask_any_team(channel, tasks.open_pull_request, id, home.environ, options)
    return _done(visit, channel, id, said)


async def merge_all(visit: Visit, channel: str) -> Done:
    """The form has `ID:TREE` for each task, and only that content lands."""
    home = visit.home
    listed = dict(one.partition(":")[::2] for one in visit.field("tasks").split())
    views = await home.ask_any_team(channel, tasks.task_views, False)
    ready = await home.ask_any_team(channel, landing.ready_to_merge)
    if not (ids := [id for id in ready if id in listed]):
        raise BadInput("Those tasks are no longer ready. Look at them again.")
    results = await home.ask_any_team(
        channel, landing.merge_all, ids, home.environ, MergeOptions(), listed
    )
    left = {id: "It is no longer ready." for id in listed if id not in ids}
    left |= {one["task"]: one["said"] for one in results if not one["has_landed"]}
    titles = {one.id: one.title for one in views}
    said = [f"Merged {len(listed) - len(left)} of {len(listed)}."]
    said += [f"“{titles.get(id, id)}”: {why}" for id, why in left.items()]
    return Done(visit.link("tasks", channel), "\n".join(said))


async def stop_merge(visit: Visit, channel: str, id: str) -> Done:
    await visit.home.ask_any_team(channel, tasks.stop_merge, id)
    return _done(visit, channel, id)


async def hand_over_conflict(visit: Visit, channel: str, id: str) -> Done:
    home = visit.home
    said = await home.ask_any_team(
        channel, tasks.hand_over_conflict, id, home.environ, MergeOptions()
    )
    return _done(visit, channel, id, said)


async def approve_plan(visit: Visit, channel: str, id: str) -> Done:
    task = await find_task(visit, channel, id)
    check_plan_waits(visit, task)
    await visit.home.ask_any_team(channel, review.approve, id)
    return _done(visit, channel, id, f"Approved. {task.agent} begins the work.")


async def check(visit: Visit, channel: str, id: str) -> Done:
    verdict = (await visit.home.ask_any_team(channel, review.check, id))["check"]
    said = f"The check {'passed' if verdict['passed'] else 'failed'}." if verdict else ""
    return _done(visit, channel, id, said)


async def cancel(visit: Visit, channel: str, id: str) -> Done:
    await visit.home.ask_any_team(channel, tasks.cancel_task, id)
    return _done(visit, channel, id, "Cancelled.")


async def discard(visit: Visit, channel: str, id: str) -> Done:
    said = await visit.home.ask_any_team(channel, tasks.discard, id, visit.home.environ)
    return _done(visit, channel, id, said)


async def rewind(visit: Visit, channel: str, id: str) -> Done:
    home = visit.home
    said = await home.ask_any_team(channel, attempts.rewind, id, visit.field("to"), home.environ)
    return Done(visit.link("tasks", channel, id), said, leaves_page=True)


async def hand_over(visit: Visit, channel: str, id: str) -> Done:
    """The form names the agent that is to go, so that a second tap ends no successor."""
    task = await find_task(visit, channel, id)
    if (name := visit.field("from")) not in task.agents:
        raise BadInput(f"{name[:64]} no longer has this task. Look at it again.")
    home = visit.home
    which = name if name in task.reviewers else id
    taken = await home.ask_any_team(
        channel, attempts.hand_over, which, visit.field("to"), home.environ
    )
    return _done(visit, channel, id, f"{taken['successor']} has taken it over.")


async def run_server(visit: Visit, channel: str, id: str) -> Done:
    await visit.home.ask(channel, tasks.run_server, id, visit.home.environ)
    return _done(visit, channel, id)


async def stop_server(visit: Visit, channel: str, id: str) -> Done:
    await visit.home.ask(channel, tasks.stop_server, id)
    return _done(visit, channel, id)


def _done(visit: Visit, channel: str, id: str, notice: str = "") -> Done:
    return Done(visit.link("tasks", channel, id), notice)


_ONE = "/tasks/{channel}/{id}"
ROUTES = [
    Route("POST", path, action, needs_control=True, doing=doing)
    for path, action, doing in (
        ("/tasks/{channel}/merge-all", merge_all, "Merging the tasks"),
        (f"{_ONE}/merge", merge, "Merging"),
        (f"{_ONE}/pull-request", open_pull_request, "Opening a pull request"),
        (f"{_ONE}/ask-agent", hand_over_conflict, "Bringing the target in"),
        (f"{_ONE}/check", check, "Running the check"),
        (f"{_ONE}/discard", discard, "Discarding"),
        (f"{_ONE}/rewind", rewind, "Rewinding"),
        (f"{_ONE}/hand-over", hand_over, "Handing over"),
        (f"{_ONE}/stop", stop_merge, ""),
        (f"{_ONE}/approve-plan", approve_plan, ""),
        (f"{_ONE}/cancel", cancel, ""),
        (f"{_ONE}/run", run_server, ""),
        (f"{_ONE}/stop-server", stop_server, ""),
    )
]
