"""Starting and ending agents, choosing the team's theme, and leaving or stopping the team."""

from collections.abc import Callable
from functools import partial

from panepal.agent_spec import AgentSpec
from panepal.agents.operations import panes
from panepal.config.themes import theme_choices
from panepal.team.operations import lifecycle, window_state
from panepal.window.actions.navigation import Navigation
from panepal.window.dialogs.confirm import Confirm
from panepal.window.dialogs.launcher import Launcher, LauncherForm
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.panes.stage import Stage
from panepal.window.services import Services


class TeamActions:
    def __init__(
        self, services: Services, stage: Stage, navigation: Navigation, farewell: Callable[[], str]
    ) -> None:
        self._navigation = navigation
        self._farewell = farewell
        self._services = services
        self._team = services.team
        self._stage = stage

    def add(self) -> None:
        launcher = Launcher(self._team.snapshot, self._services.environ, self._start, self._resume)
        self._services.dialogs.open(launcher, self._close_window_if_empty)

    def open_shell(self) -> None:
        team = self._team.snapshot
        frame = self._stage.current
        if self._stage.solo:
            self._services.note.show(
                "A solo window has no room for a shell. Attach without --solo."
            )
            return
        folder = frame.agent.folder if frame else str(team.project)
        opening = self._team.run(panes.open_shell, folder, self._services.environ)
        # What is typed meanwhile is meant for the shell.
        self._services.dialogs.await_and_open(opening, self._show_shell)

    def _show_shell(self, name: str) -> None:
        self._services.updates.now()
        self._navigation.focus_pane(name)

    def remove(self) -> None:
        if (frame := self._stage.current) and frame.agent.name in self._team.snapshot.shells:
            close = partial(self._services.issue, panes.close_shell, frame.agent.name)
            question = "Close this shell? Whatever it has started ends."
            self._services.dialogs.open(Confirm(question, "Close", close))
            return

        def remove(name: str) -> None:
            self._services.issue(lifecycle.remove, name)

        self._confirm_for_pane("Remove", "Its program ends; its messages stay.", remove)

    def restart(self) -> None:
        def restart(name: str) -> None:
            self._services.issue(lifecycle.restart, name)

        self._confirm_for_pane("Restart", "Whatever it is doing is cut short.", restart)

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
        self._services.close_window(f"Detached; the agents go on. Come back: {command}")

    def stop(self) -> None:
        question = "Stop the team? Every agent ends. 'panepal resume' brings them back."
        if busy := self._team.snapshot.busy:
            turns = "turn" if len(busy) == 1 else "turns"
            question += f"\n\nStill working: {', '.join(busy)}. The {turns} will be cut off."
        stop = partial(self._services.issue, lifecycle.stop)
        self._services.dialogs.open(Confirm(question, "Stop", stop))

    def _confirm_for_pane(self, label: str, warning: str, do: Callable[[str], None]) -> None:
        """The person is not asked about a program that has ended."""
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
