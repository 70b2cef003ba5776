"""Adding, interrupting and removing agents, choosing the theme, detaching and stopping."""

from collections.abc import Callable
from functools import partial

from panepal.agent_spec import AgentSpec
from panepal.agents.operations import panes, turns
from panepal.config.keys import Action
from panepal.config.themes import theme_choices
from panepal.team.operations import lifecycle, window_state
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.dialogs.base import Confirm
from panepal.window.dialogs.launcher import Launcher, LauncherForm
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.status_bar import keys_for
from panepal.window.turn_control import interrupt_report


class TeamActions(WindowPart):
    def __init__(self, navigation: Navigation, farewell: Callable[[], str]) -> None:
        super().__init__(navigation)
        self._farewell = farewell

    def add(self) -> None:
        launcher = Launcher(self._team.snapshot, self._services.environ, self._start, self._resume)
        self._services.dialogs.open(launcher, self._close_window_if_empty)

    def open_shell(self) -> None:
        team = self._team.snapshot
        frame = self._stage.current
        if self._stage.solo:
            self._note.show("A solo window has no room for a shell. Attach without --solo.")
            return
        folder = frame.agent.folder if frame else str(team.project)
        opening = self._team.run(panes.open_shell, folder, self._services.environ)
        # Keys typed in the meantime are meant for the shell.
        self._services.dialogs.await_and_open(opening, self._show_shell)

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

    def _close_window_if_empty(self, _: None) -> None:
        if not self._team.snapshot.agents:
            self._services.close_window(self._farewell())
