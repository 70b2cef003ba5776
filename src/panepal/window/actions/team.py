"""Adding, interrupting and removing agents, choosing the theme, detaching and stopping."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.agents.operations import panes, turns
from panepal.config.keys import Action
from panepal.config.themes import theme_choices
from panepal.team.operations import lifecycle, window_state
from panepal.text import one_line
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.actions.tasks import TaskActions
from panepal.window.dialogs.base import Confirm, Prompt
from panepal.window.dialogs.launcher import Launcher, LauncherForm
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.status_bar import keys_for
from panepal.window.turn_control import interrupt_report


class TeamActions(WindowPart):
    def __init__(self, navigation: Navigation, tasks: TaskActions) -> None:
        super().__init__(navigation)
        self._tasks = tasks
        self.is_resuming = False

    def begin(self) -> None:
        """For a team with no panes. Tasks need a repository, and a harness that reads mail."""
        team = self._team.snapshot
        offer = self._tasks.offer
        if not (offer.is_repository and offer.harnesses):
            self.add()
            return
        other_ways = {"Only start agents…": self.add}
        if team.saved_agents:
            names = one_line(", ".join(team.saved_agents), 14)
            other_ways = {f"Resume {names}": self._start_resuming, **other_ways}
        self._tasks.assign(other_ways, self._close_window_if_empty)

    def add(self) -> None:
        launcher = Launcher(self._team.snapshot, self._services.environ, self._start, self._resume)
        self._services.dialogs.open(launcher, lambda _: self._close_window_if_empty())

    def open_shell(self) -> None:
        if self._stage.solo:
            self._note.show("A solo window has no room for a shell. Attach without --solo.")
            return
        frame = self._stage.current
        task = self._navigation.chosen_task
        folder = frame.agent.folder if frame else self._team.snapshot.project
        # A writer may work in a folder below its worktree. A reviewer has a copy elsewhere.
        if task and task.branch and task.folder and not Path(folder).is_relative_to(task.folder):
            folder = task.folder
        opening = self._team.run(panes.open_shell, folder, self._services.environ)
        # Keys typed in the meantime are meant for the shell.
        self._services.dialogs.await_and_open(opening, self._show_shell)

    def toggle_pin(self) -> None:
        frame = self._stage.current
        self._navigation.toggle_pin(frame.agent.name if frame else None)

    def rename(self) -> None:
        if not (frame := self._stage.current):
            return
        agent = frame.agent

        def rename(label: str) -> None:
            self._services.issue(window_state.rename_pane, agent.name, label)

        title = f"Rename {agent.label or agent.name}"
        prompt = Prompt(title, agent.label or "", window_state.LONGEST_LABEL, rename)
        self._services.dialogs.open(prompt)

    def _show_shell(self, name: str) -> None:
        self._services.updates.now()
        self._navigation.focus_pane(name)

    def remove(self) -> None:
        if (frame := self._stage.current) and frame.agent.name in self._team.snapshot.shells:
            close = partial(self._services.issue, panes.close_shell, frame.agent.name)
            question = "Close this shell? Any programs that it started will be stopped."
            self._services.dialogs.open(Confirm(question, "Close", close))
            return

        def remove(name: str) -> None:
            self._services.issue(lifecycle.remove, name)

        self._confirm_for_pane(
            "Remove", "Its program will be stopped. Its messages are kept.", remove
        )

    def restart(self) -> None:
        def restart(name: str) -> None:
            self._services.issue(lifecycle.restart, name)

        self._confirm_for_pane("Restart", "Its current work will be interrupted.", restart)

    def choose_theme(self) -> None:
        def choose(name: str) -> None:
            self._services.issue(window_state.choose_theme, name)

        team = self._team.snapshot
        choices = [
            Choice(name, partial(choose, name), "in use" if name == team.theme_choice else "")
            for name in theme_choices(team.home)
        ]
        self._services.dialogs.open(Picker("Theme", choices))

    def detach(self) -> None:
        command = f"panepal attach {self._team.snapshot.channel}"
        self._services.close_window(f"Detached. The agents are still running. To return: {command}")

    def stop(self) -> None:
        question = "Stop the team and all its agents? Run 'panepal resume' to start them again."
        if busy := self._team.snapshot.busy:
            question += f"\n\nStill working: {', '.join(busy)}. That work will be cut off."
        stop = partial(self._services.issue, lifecycle.stop)
        self._services.dialogs.open(Confirm(question, "Stop", stop))

    def interrupt(self) -> None:
        if frame := self._stage.current:
            self._note.show(f"Interrupting {frame.agent.name}…")
            self._services.tasks.start(self._interrupt(frame.agent.name))

    def interrupt_all(self) -> None:
        self._note.show("Interrupting everyone…")
        self._services.tasks.start(self._interrupt_all())

    def continue_work(self) -> None:
        if name := self._stage.agent_to_continue:
            self._services.tasks.start(self._continue_work(name))

    async def _interrupt(self, name: str) -> None:
        outcomes = await self._team.run(turns.interrupt, [name])
        self._note.show(interrupt_report(outcomes) or f"{name} is not working.")

    async def _interrupt_all(self) -> None:
        outcomes = await self._team.run(turns.interrupt_all)
        report = interrupt_report(outcomes) or "No agent was working."
        self._note.show(f"{report} Message delivery is paused.")

    async def _continue_work(self, name: str) -> None:
        await self._team.run(turns.continue_work, name)
        team = self._team.snapshot
        if team.mail.pause:
            keys = keys_for(team, Action.PAUSE)
            self._note.show(f"{name} will continue when you resume delivery with {keys}.")
        else:
            self._note.show(f"{name} will continue.")

    def _confirm_for_pane(self, label: str, warning: str, do: Callable[[str], None]) -> None:
        """A program that has already exited needs no confirmation."""
        frame = self._stage.current
        if not frame or not (agent := self._team.snapshot.agents.get(frame.agent.name)):
            return
        if agent.ending:
            do(agent.name)
        else:
            question = f"{label} {agent.name}? {warning}"
            self._services.dialogs.open(Confirm(question, label, partial(do, agent.name)))

    async def _start(self, form: LauncherForm) -> None:
        agents = [AgentSpec(one, form.name, worktree=form.worktree) for one in form.harnesses]
        adding = self._team.run(
            lifecycle.add, agents, self._services.environ, form.task, form.play, form.lead
        )
        names = await self._services.tasks.result_of(adding)
        self._stage.choose(names[0])

    async def _resume(self) -> None:
        resuming = self._team.run(lifecycle.resume, self._services.environ)
        await self._services.tasks.result_of(resuming)

    def _start_resuming(self) -> None:
        """Meanwhile, the window must not ask again what is to be done."""

        async def run() -> None:
            try:
                await self._resume()
            finally:
                self.is_resuming = False
                self._services.updates.soon()

        self.is_resuming = True
        self._services.tasks.start(run())

    def _close_window_if_empty(self) -> None:
        if not self._stage.frames and not self._team.snapshot.agents:
            self._services.close_window(self._tasks.farewell)
