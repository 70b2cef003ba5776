"""Assigning a task, and agreeing to the commands in a project's files."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from panepal.config import load_settings
from panepal.config.consent import awaiting_consent, give_consent
from panepal.config.settings import TaskSettings
from panepal.errors import BadInput
from panepal.harness import Harness
from panepal.hub.web.rendering import digest
from panepal.hub.web.visit import Done, Route, View, Visit
from panepal.mail.model.types import Upload
from panepal.mail.store import attachments
from panepal.names import ANY
from panepal.tasks.operations import tasks
from panepal.tasks.record import load_tasks
from panepal.team.operations import window_state
from panepal.team.record import load_record
from panepal.team.view_state import Choices
from panepal.views import assigning
from panepal.views.team_view import TeamView


@dataclass(frozen=True)
class Project:
    folder: str
    offer: assigning.Offer
    chosen_check: str | None
    settings: TaskSettings
    awaiting_consent: Mapping[Path, Sequence[str]]

    @property
    def harnesses(self) -> Sequence[Harness]:
        return self.offer.harnesses

    @property
    def commands_digest(self) -> str:
        return digest(ascii(self.awaiting_consent))


async def project_of(visit: Visit, channel: str) -> Project:
    home = visit.home

    def read() -> Project:
        folder = home.project_of(channel)
        settings = load_settings(home.path, Path(folder), environ=home.environ)
        record = load_record(home.address(channel))
        last = record.choices if record else Choices()
        check = load_tasks(home.address(channel)).check
        offer = assigning.offer_for(home.path, Path(folder), settings, last, check, home.environ)
        consent = awaiting_consent(home.path, settings)
        return Project(folder, offer, check, settings.tasks, consent)

    return await visit.once(("project", channel), lambda: asyncio.to_thread(read))


async def page(visit: Visit, channel: str) -> View:
    project = await project_of(visit, channel)
    team = _team_of(visit, channel, project)
    values = {
        "channel": channel,
        "project": project,
        "assignees": assigning.assignees(team, project.harnesses).items(),
        "new_harness": assigning.new_harness,
        "assignee": assigning.first_assignee(team, project.offer),
        "earlier": team.open_tasks,
    }
    return View("assign.html", f"Assign · {channel}", values)


def _team_of(visit: Visit, channel: str, project: Project) -> TeamView:
    return visit.home.teams.get(channel) or TeamView(channel, project.folder)


def _assignee(visit: Visit, channel: str, project: Project) -> str:
    """The form gives a new agent by its harness, since the free names change while it is open."""
    chosen = visit.field("agent").strip()
    team = _team_of(visit, channel, project)
    assigning.check_is_running(team, chosen)
    offered = assigning.assignees(team, project.harnesses)
    return next((one for one in offered if assigning.new_harness(one) == chosen), chosen)


async def assign(visit: Visit, channel: str) -> Done:
    """A form whose answer was lost comes again with the same key, which makes the same id."""
    uploads = await visit.uploads()
    attachments.describe(uploads)
    id = digest(ascii((visit.field("key") or visit.send_key, visit.field("body"))))[:8]
    known = await visit.home.ask_any_team(channel, tasks.task_views, False)
    if any(task.id == id for task in known):
        said = "It had been assigned already, with the options and files that it had then."
        return Done(visit.link("tasks", channel, id), f"{said} See Tasks.")
    await _assign(visit, channel, id, uploads)
    return Done(visit.link("tasks", channel, id), "Assigned.", leaves_page=True)


async def _assign(visit: Visit, channel: str, id: str, uploads: Sequence[Upload]) -> None:
    def given(name: str) -> str | None:
        return visit.field(name).strip() or None

    text, issue = assigning.text_or_issue(visit.field("body"))
    project = await project_of(visit, channel)
    written = Choices(
        assigning.new_harness(given("agent") or ANY),
        bool(given("worktree")),
        given("reviewer"),
        bool(given("plan")),
        bool(given("merge")),
    )
    choices = assigning.in_effect(written)
    check = None
    if choices.worktree and not project.settings.check:
        offered = visit.field("offered-check")
        check = assigning.check_to_set(visit.field("check"), offered, project.chosen_check)
    with TemporaryDirectory(prefix="panepal-") as folder:
        paths = [Path(folder, upload.name) for upload in uploads]
        for path, upload in zip(paths, uploads, strict=True):
            try:
                await asyncio.to_thread(path.write_bytes, upload.content)
            except OSError as error:
                raise BadInput(f"Cannot attach {upload.name}: {error.strerror}.") from error
        await visit.home.ask_any_team(
            channel,
            tasks.assign,
            ",".join(filter(None, (_assignee(visit, channel, project), given("rivals")))),
            text,
            visit.home.environ,
            choices.worktree,
            given("after"),
            model=given("model"),
            args=assigning.split_arguments(visit.field("args")),
            attachments=tuple(map(str, paths)),
            target=given("target"),
            issue=issue,
            plan=choices.plan,
            reviewers=tuple(filter(None, [choices.reviewer])),
            merge=choices.merge,
            id=id,
            check=check,
        )
    if choices.harness:
        await visit.home.ask_any_team(channel, window_state.remember_choices, written)


async def consent(visit: Visit, channel: str) -> Done:
    project = await project_of(visit, channel)
    if visit.field("commands") != project.commands_digest:
        raise BadInput("The commands have changed since you read them. Read them again.")
    for file, commands in project.awaiting_consent.items():
        await asyncio.to_thread(give_consent, visit.home.path, file, commands)
    return Done(visit.link("tasks", channel), "Allowed.")


ROUTES = [
    Route("GET", "/assign/{channel}", page),
    Route("POST", "/assign/{channel}", assign, needs_control=True, doing="Assigning"),
    Route("POST", "/assign/{channel}/consent", consent, needs_control=True),
]
