"""What the person can do. A key, a click and the command palette all end up here."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from textual.geometry import Offset

from panepal.api.callers import PERSON
from panepal.api.mail import directory, history
from panepal.api.team import talk
from panepal.api.team.session import TeamSession
from panepal.config import LAYOUTS, AgentSpec
from panepal.config.keys import ACTIONS
from panepal.config.themes import theme_choices
from panepal.errors import PanepalError
from panepal.host.team.needs import Need
from panepal.mail.model.types import MailFilter
from panepal.window.dialogs.confirm import Confirm
from panepal.window.dialogs.directory import agent_picker, flow_picker
from panepal.window.dialogs.help import Help
from panepal.window.dialogs.launcher import Launcher, Order
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.panes.scroll_mode import ScrollMode
from panepal.window.panes.viewport import Viewport
from panepal.window.status_bar import keys_for

if TYPE_CHECKING:
    from panepal.window.app import Window

T = TypeVar("T")

_DIRECTIONS = {
    "left": Offset(-1, 0),
    "right": Offset(1, 0),
    "up": Offset(0, -1),
    "down": Offset(0, 1),
}
_NUDGE = 2
_NARROWEST_SIDEBAR, _NARROWEST_STAGE = 24, 20


class Actions:
    def __init__(self, window: "Window") -> None:
        self._window, self._team, self._stage = window, window.team, window.stage
        self._last_need: Need | None = None
        self._last_selected = ("", "")

    def run(self, action: str) -> None:
        kind, _, side = action.partition("_")
        if kind == "focus":
            self._step(_DIRECTIONS[side])
        elif kind == "border":
            self._stage.nudge_border(_DIRECTIONS[side] * _NUDGE)
        else:
            getattr(self, action)()

    def focus_pane(self, name: str) -> None:
        current = self._stage.current
        if self._window.router.scroll_mode and (not current or current.agent.name != name):
            self._window.router.set_scroll_mode(None)
        self._window.main.set_focus(None)
        self._stage.choose(name)
        self._window.catch_up()

    def focus_number(self, number: int) -> None:
        names = list(self._stage.frames)
        if number <= len(names):
            self.focus_pane(names[number - 1])
        else:
            self._window.flash(f"There is no pane {number}.")

    def write(self) -> None:
        self._show_sidebar()
        self._window.main.set_focus(self._window.sidebar.composer)

    def conversation(self) -> None:
        self._show_sidebar()
        self._window.sidebar.browse()

    def agents(self) -> None:
        def write_to(address: str) -> None:
            self.write()
            composer = self._window.sidebar.composer
            composer.set_draft(f"@{address} {composer.text}")

        here = self._team.address.channel
        self._pick_from(
            partial(directory.agents, self._team.mail),
            lambda one: agent_picker(one, here, write_to),
        )

    def pause(self) -> None:
        team = self._team
        self._window.perform(
            (talk.unpause if team.monitor.overview.pause else talk.pause)(TeamSession(team, PERSON))
        )

    def next(self) -> None:
        if not (needs := self._team.needs):
            self._window.flash("Nothing needs you.")
            return
        after = needs.index(self._last_need) + 1 if self._last_need in needs else 0
        need = self._last_need = needs[after % len(needs)]
        if need.pane in self._stage.frames:
            self.focus_pane(need.pane)
        elif need.message_id:
            self._show_sidebar()
            self._window.sidebar.browse(need.message_id)
        elif not need.pane:
            self.write()
        fix = {"stuck": "deliver", "exit": "restart", "loop": "pause", "unanswered": "cancel"}.get(
            need.kind
        )
        how = f" · {keys_for(self._team, fix)}: {ACTIONS[fix].label.lower()}" if fix else ""
        self._window.flash(need.text + how)

    def copy_selection(self, viewport: Viewport) -> None:
        if (text := viewport.selected_text) and (frame := self._stage.current):
            self._last_selected = frame.agent.name, text
            self._window.copy_to_clipboard(text)
            self._window.flash(f"Copied. {keys_for(self._team, 'quote')} quotes it in a message.")

    def quote(self) -> None:
        name, text = self._last_selected
        if (frame := self._stage.current) and frame.view.viewport.selection:
            name, text = frame.agent.name, frame.view.viewport.selected_text
        if not text:
            keys = keys_for(self._team, "scroll")
            self._window.flash(f"Select text in a pane first: drag, Alt+drag, or {keys}.")
            return
        self.write()
        self._window.sidebar.composer.quote(name, text)

    def deliver(self) -> None:
        stuck = [one for one in self._team.agents.values() if one.delivery.stuck]
        frame = self._stage.current
        if frame and (agent := frame.agent if frame.agent in stuck or not stuck else stuck[0]):
            refusal = agent.delivery.force()
            self._window.flash(f"Not delivered: {refusal}" if refusal else f"Waking {agent.name}.")

    def cancel(self) -> None:
        """The request that is chosen in the sidebar, or else an unanswered one."""
        sidebar, frame = self._window.sidebar, self._stage.current
        if sidebar.conversation.has_focus and (chosen := sidebar.conversation.chosen):
            sidebar.cancel(chosen.message)
            return
        requests = {one.message.id: one.message for one in self._team.monitor.overview.requests}
        unanswered = [need for need in self._team.needs if need.kind == "unanswered"]
        here = frame and frame.agent.name
        unanswered.sort(key=lambda need: (need != self._last_need, need.pane != here))
        if unanswered and (request := requests.get(unanswered[0].message_id or "")):
            sidebar.cancel(request)
        else:
            keys = keys_for(self._team, "conversation")
            self._window.flash(f"No request is left unanswered. Choose one to cancel: {keys}")

    def zoom(self) -> None:
        self._stage.toggle_zoom()

    def layout(self) -> None:
        following = LAYOUTS[(LAYOUTS.index(self._stage.layout_name) + 1) % len(LAYOUTS)]
        self._stage.use_layout(following)
        self._window.flash(f"Layout: {following}")

    def sidebar(self) -> None:
        shown = self._stage.view_state.sidebar_shown = not self._window.sidebar.display
        if not shown:
            self._window.main.set_focus(None)
        self._stage.rearrange()
        self._window.catch_up()

    def sidebar_wider(self) -> None:
        self.set_sidebar_width(self._window.sidebar_width + _NUDGE)

    def sidebar_narrower(self) -> None:
        self.set_sidebar_width(self._window.sidebar_width - _NUDGE)

    def set_sidebar_width(self, width: int) -> None:
        widest = self._window.size.width - _NARROWEST_STAGE
        self._stage.view_state.sidebar_width = max(_NARROWEST_SIDEBAR, min(width, widest))
        self._stage.rearrange()
        self._window.catch_up()

    def scroll(self) -> None:
        if (frame := self._stage.current) and not self._window.router.scroll_mode:
            self.focus_pane(frame.agent.name)
            self._window.router.set_scroll_mode(ScrollMode(frame.view.viewport))

    def search(self) -> None:
        if not self._window.keys_go_to_pane:
            self._window.sidebar.begin_search()
            return
        self.scroll()
        if mode := self._window.router.scroll_mode:
            mode.begin_search()
            self._window.catch_up()

    def theme(self) -> None:
        current = self._team.themes.chosen
        choices = [
            Choice(name, partial(self._apply_theme, name), "in use" if name == current else "")
            for name in theme_choices(self._team.address.home)
        ]
        self._window.push_screen(Picker("Theme", choices))

    def add(self) -> None:
        window = self._window
        window.push_screen(Launcher(self._team, window.environ, self._launch), self._after_launcher)

    def remove(self) -> None:
        self._ask_about_pane("Remove", "Its program ends; its messages stay.", self._team.remove)

    def restart(self) -> None:
        self._ask_about_pane("Restart", "Whatever it is doing is cut short.", self._team.restart)

    def palette(self) -> None:
        team = self._team
        choices = [
            Choice(action.label, partial(self.run, name), team.settings.keys.get(name, ""))
            for name, action in ACTIONS.items()
            if name != "palette"
        ]
        choices += [Choice(f"Focus {n}", partial(self.focus_pane, n)) for n in self._stage.frames]
        choices += [Choice(f"Layout: {n}", partial(self._stage.use_layout, n)) for n in LAYOUTS]
        choices += [
            Choice(label, partial(self._in_sidebar, do))
            for label, do in self._window.sidebar.commands().items()
        ]
        choices.append(Choice("Show who talks to whom", self._flow))
        self._window.push_screen(Picker("Command palette", choices))

    def help(self) -> None:
        self._window.push_screen(Help(self._team.settings))

    def detach(self) -> None:
        channel = self._team.address.channel
        self._window.leave(f"Detached; the agents go on. Come back: panepal attach {channel}")

    def stop(self) -> None:
        question = "Stop the team? Every agent ends. 'panepal resume' brings them back."
        if busy := self._team.busy:
            turns = "turn" if len(busy) == 1 else "turns"
            question += f"\n\nStill working: {', '.join(busy)}. The {turns} will be cut off."
        self._window.push_screen(Confirm(question, "Stop", self._team.stopping.set))

    def _flow(self) -> None:
        def show(name: str) -> None:
            self._in_sidebar(
                lambda: self._window.sidebar.conversation.filter(MailFilter(agent=name))
            )

        self._pick_from(
            partial(history.traffic, self._team.mail), lambda traffic: flow_picker(traffic, show)
        )

    def _pick_from(self, look_up: Callable[[], T], picker_of: Callable[[T], Picker]) -> None:
        """For lists that come from the store, which is read off the loop."""
        window = self._window

        def show(found: T) -> None:
            window.push_screen(picker_of(found))

        async def open_picker() -> None:
            found = await asyncio.to_thread(look_up)
            window.call_later(show, found)

        window.router.wait_for(window.perform(open_picker()))

    def _step(self, direction: Offset) -> None:
        self._window.router.set_scroll_mode(None)
        before = self._stage.current
        if self._window.keys_go_to_pane:
            self._stage.step(direction)
            if self._stage.current is before and direction.x > 0 and self._window.sidebar.display:
                self.write()
        elif before and direction.x:
            self.focus_pane(before.agent.name)
        elif direction.y:
            (self.conversation if direction.y < 0 else self.write)()
        self._window.catch_up()

    def _show_sidebar(self) -> None:
        if not self._window.sidebar.display:
            self.sidebar()

    def _in_sidebar(self, do: Callable[[], object]) -> None:
        self._show_sidebar()
        do()

    def _ask_about_pane(
        self, verb: str, warning: str, do: Callable[[str], Coroutine[None, None, None]]
    ) -> None:
        if not (frame := self._stage.current):
            return
        name = frame.agent.name

        def go_ahead() -> None:
            self._window.perform(do(name))

        if frame.agent.ending:
            go_ahead()
        else:
            self._window.push_screen(Confirm(f"{verb} {name}? {warning}", verb, go_ahead))

    def _apply_theme(self, name: str) -> None:
        try:
            self._team.themes.apply(name)
        except PanepalError as error:
            self._window.flash(str(error))
        else:
            self._stage.view_state.theme = name
            self._stage.rearrange()

    async def _launch(self, order: Order | None) -> None:
        """With no order, bring the last team back."""
        team, environ = self._team, self._window.environ
        if order is None:
            await self._window.apart(team.resume(environ))
            return
        plans = [AgentSpec(one, order.name, worktree=order.worktree) for one in order.harnesses]
        names = await self._window.apart(team.add(plans, environ, task=order.task, play=order.play))
        self._stage.choose(names[0])

    def _after_launcher(self, _: object) -> None:
        if not self._team.agents:
            self._window.leave("")
