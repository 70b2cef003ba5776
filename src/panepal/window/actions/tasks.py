"""Assigning tasks, and opening the view of a task's change."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from panepal.config.keys import Action
from panepal.errors import PanepalError
from panepal.names import ANY
from panepal.tasks.operations import tasks
from panepal.tasks.status import TaskView
from panepal.team.operations import window_state
from panepal.views import assigning
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.dialogs.assign import AssignDialog, AssignForm
from panepal.window.review.attempts import offer_hand_over
from panepal.window.review.landing import Landing, Outcome
from panepal.window.review.view import DiffView
from panepal.window.status_bar import keys_for


class TaskActions(WindowPart):
    def __init__(self, navigation: Navigation) -> None:
        super().__init__(navigation)
        self._landing = Landing(self._services, self._announce)
        self._unassigned_text = ""
        self._to_show: str | None = None

    @property
    def view(self) -> DiffView | None:
        view = self._stage.cover_view
        return view if isinstance(view, DiffView) else None

    @property
    def needs_window(self) -> bool:
        """Landing may end the last agent. The user must see how it went, and more may be due."""
        tasks = self._team.snapshot.tasks
        is_agent_due = any(task.stage == "landing" or task.is_about_to_start for task in tasks)
        return bool(self.view or self._landing.under_way or is_agent_due)

    @property
    def farewell(self) -> str:
        """What was merged or discarded here. It is printed if the window closes as a result."""
        landed = {task.id for task in self._team.snapshot.tasks if task.is_gone}
        return " ".join(one.text for id, one in self._landing.outcomes.items() if id in landed)

    @property
    def ended_here(self) -> list[TaskView]:
        """The list keeps these, so that their results can still be read."""
        tasks = self._team.snapshot.tasks
        return [task for task in tasks if task.is_gone and task.id in self._landing.outcomes]

    @property
    def offer(self) -> assigning.Offer:
        team = self._team.snapshot
        return assigning.offer_for(
            team.home,
            Path(team.project),
            team.settings,
            team.choices,
            team.chosen_check,
            self._services.environ,
        )

    def assign(
        self,
        other_ways: Mapping[str, Callable[[], None]] | None = None,
        on_cancel: Callable[[], None] = lambda: None,
    ) -> None:
        def refuse(why: str) -> None:
            if dialog.is_active:
                dialog.show_refusal(why)
            else:
                self._note.show(f"Not assigned: {why}")

        def finish(agent: str | None) -> None:
            self._unassigned_text = ""
            if dialog.is_active:
                dialog.close_and(partial(self._show_agent, agent))
            self._note.show(f"Assigned to {agent or ANY}.")

        async def assign(form: AssignForm) -> None:
            environ = self._services.environ
            later = self._stage.call_later
            attachments: tuple[str, ...] = ()
            if form.attachment:
                attachments = (os.path.join(team.project, os.path.expanduser(form.attachment)),)
            choices = assigning.in_effect(form.choices)
            check = None
            if choices.worktree and form.check is not None:
                chosen = self._team.snapshot.chosen_check
                check = assigning.check_to_set(form.check, form.offered_check, chosen)
            try:
                assigning.check_is_running(self._team.snapshot, form.agent.partition(",")[0])
                task = await self._team.run(
                    tasks.assign,
                    form.agent,
                    form.text,
                    environ,
                    choices.worktree,
                    form.after,
                    model=form.model,
                    args=form.args,
                    attachments=attachments,
                    target=form.target,
                    issue=form.issue,
                    plan=choices.plan,
                    reviewers=(choices.reviewer,) if choices.reviewer else (),
                    merge=choices.merge,
                    check=check,
                )
            except PanepalError as error:
                later(refuse, str(error))
            else:
                assigned.append(form)
                if choices.harness:
                    await self._team.run(window_state.remember_choices, form.choices)
                later(finish, task["agent"])

        def start(form: AssignForm) -> None:
            self._services.tasks.start(assign(form))

        def keep_text(_: None) -> None:
            self._unassigned_text = "" if assigned else dialog.text
            if not (assigned or dialog.is_replaced):
                on_cancel()

        assigned: list[AssignForm] = []
        team = self._team.snapshot
        dialog = AssignDialog(team, self.offer, self._unassigned_text, start, other_ways or {})
        self._services.dialogs.open(dialog, keep_text)

    def merge_all(self) -> None:
        self._landing.ask_to_merge_all()

    def hand_over(self) -> None:
        frame = self._stage.current
        task = self.view.follower.task if self.view else self._navigation.chosen_task
        if task and task.is_assigned and task.is_open:
            is_in_view = frame and not self.view and frame.agent.name in task.agents
            offer_hand_over(
                self._services, task, frame.agent.name if frame and is_in_view else None
            )
        else:
            self._note.show("This agent has no task to hand over.")

    def toggle_change(self) -> None:
        """Open the chosen task's change, or else list the other tasks."""
        team = self._team.snapshot
        if self.view:
            self._stage.close_view()
        elif task := self._navigation.chosen_task:
            self.show_change(task.id)
        elif team.current_tasks:
            self._navigation.focus_list()
        else:
            keys = keys_for(team, Action.ASSIGN)
            self._note.show(f"No agent has a task or a worktree. Press {keys} to assign a task.")

    def show_change(self, id: str) -> None:
        task = next((one for one in self._team.snapshot.tasks if one.id == id), None)
        if self.view and self.view.task_id == id:
            self._focus.return_to_stage()
        elif task:
            if task.agent and task.agent in self._stage.frames:
                self._stage.choose(task.agent)
            view = DiffView(
                self._services, task, self._landing, lambda: self._focus.is_window_watched
            )
            self._navigation.open_view(view)

    def follow_team(self) -> None:
        if id := self._to_show:
            self._to_show = None
            self.show_change(id)

    def _show_agent(self, name: str | None) -> None:
        if name and name in self._stage.frames:
            self._navigation.focus_pane(name)

    def _announce(self, id: str, outcome: Outcome) -> None:
        team = self._team.snapshot
        if not (self.view or team.agents):
            self._to_show = id
        elif not (self.view and self.view.task_id == id):
            self._note.show(f"{outcome.text} · {keys_for(team, Action.TASKS)} for details")
