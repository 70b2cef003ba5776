"""Going to a pane, a task or whatever needs the user, in any team."""

import time
from collections.abc import Callable

from panepal.config.keys import ACTIONS, Action
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import HostUnresponsive
from panepal.team.needs import Need, NeedKind
from panepal.team.operations import window_state
from panepal.team.view_state import Destination, Switch
from panepal.text import one_line
from panepal.views.all_teams import ANSWER_WITHIN
from panepal.views.operations import overview
from panepal.views.team_view import TeamNeed
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.dialogs.base import Interruption
from panepal.window.status_bar import keys_for

_SHORTEST_NEED = 20
_HOST_WAS_REPLACED = (
    "panepal's host was replaced, which closed what you had open.\nYour agents kept running."
)
_REMEDIES: dict[NeedKind, Action] = {
    "stuck": Action.DELIVER,
    "exit": Action.RESTART,
    "failed": Action.CONTINUE,
    "cut_off": Action.CONTINUE,
    "loop": Action.PAUSE,
    "budget": Action.PAUSE,
    "unanswered": Action.CANCEL,
}


class NeedActions(WindowPart):
    def __init__(
        self,
        navigation: Navigation,
        show_change: Callable[[str], None],
        hand_over: Callable[[], None],
    ) -> None:
        super().__init__(navigation)
        self._hand_over = hand_over
        self._show_change = show_change
        self.last_need: TeamNeed | None = None
        self._visited_at = 0.0

    def go_to_next_need(self) -> None:
        """A host that does not answer has no window to go to."""
        others = self._services.others.teams
        needs = self._services.needs
        needs = [
            one for one in needs if one.channel not in others or not others[one.channel].trouble
        ]
        if not needs:
            self._note.show("Nothing needs you.")
            return
        if self.last_need in needs:
            at = (needs.index(self.last_need) + 1) % len(needs)
        else:  # Visiting a need may resolve it. Continue from its place in the queue.
            at = next((at for at, one in enumerate(needs) if not self._was_visited(one)), 0)
        self.last_need = needs[at]
        self.go(Switch(needs[at].channel, Destination(need=needs[at].need.key)))

    def dismiss_next_need(self) -> None:
        """Dismiss the need that was visited last, or else the one in the status bar."""
        if needs := self._services.needs:
            self.dismiss(self.last_need if self.last_need in needs else needs[0])
        else:
            self._note.show("Nothing needs you.")

    def dismiss(self, one: TeamNeed) -> None:
        async def dismiss() -> None:
            if one.channel == self._team.snapshot.channel:
                await self._team.run(window_state.dismiss, one.need.key)
            else:
                address = self._address(one.channel)
                await window_state.dismiss.ask_async(address, ANSWER_WITHIN, one.need.key)
            self._note.show(f"Dismissed: {one_line(one.need.text, 200)}")

        self._services.tasks.start(dismiss())

    def go(self, switch: Switch) -> None:
        if switch.channel == self._team.snapshot.channel:
            self.arrive(switch.destination or Destination())
            return
        self._focus.is_leaving = True
        if switch.resumes or switch.folder:
            self._note.show(f"Starting {switch.channel or switch.folder}…")
        self._services.tasks.start(self._leave(switch))

    def arrive(self, destination: Destination) -> None:
        need = next((one for one in self._team.snapshot.needs if one.key == destination.need), None)
        if need:
            self._go_to_need(need)
            if destination.hands_over and need.can_hand_over:
                self._hand_over()
        elif destination.need:
            self._note.show("That no longer needs you.")
        elif destination.task:
            self._show_change(destination.task)
        elif destination.pane in self._stage.frames:
            self._navigation.focus_pane(destination.pane)
        if destination.was_typing_in == "composer":
            self._navigation.write()
        elif destination.was_typing_in:
            self._services.dialogs.open(Interruption(_HOST_WAS_REPLACED))

    async def _leave(self, switch: Switch) -> None:
        """The relay would wait for a frozen host, and so would the user."""
        try:
            if switch.channel and not switch.resumes:
                await overview.summary.ask_async(self._address(switch.channel), ANSWER_WITHIN)
        except HostUnresponsive as error:
            self._services.others.check_hosts()
            self._focus.cancel_switch(str(error))
            return
        except PanepalError:  # The relay reports any other failure in more detail.
            pass
        self._services.to_relay({"switch": switch})

    def _go_to_need(self, need: Need) -> None:
        team = self._team.snapshot
        self.last_need = TeamNeed(team.channel, need)
        self._visited_at = time.time()
        if need.task:
            self._show_change(need.task)
        elif need.pane in self._stage.frames:
            self._navigation.focus_pane(need.pane)
        elif need.message_id:
            self._navigation.browse(need.message_id)
        elif not need.pane:
            self._navigation.write()
        remedy = Action.HAND_OVER if need.can_hand_over else _REMEDIES.get(need.kind)
        hint = f" · {keys_for(team, remedy)}: {ACTIONS[remedy].label.lower()}" if remedy else ""
        room = max(self._stage.app.size.width - len(hint), _SHORTEST_NEED)
        self._note.show(one_line(need.text, room) + hint)

    def _was_visited(self, one: TeamNeed) -> bool:
        """A need that arose after the last jump is unvisited, wherever it is in the queue."""
        last = self.last_need
        return last is not None and one.place < last.place and one.need.since < self._visited_at

    def _address(self, channel: str) -> TeamAddress:
        return TeamAddress(self._team.snapshot.home, channel)
