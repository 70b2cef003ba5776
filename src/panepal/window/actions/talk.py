"""Steering the talk, and going to what needs the person."""

from collections.abc import Callable
from functools import partial

from panepal.api.mail import directory, history
from panepal.api.team import talk
from panepal.config.keys import ACTIONS, Action
from panepal.host.team.summary import Need, NeedKind
from panepal.mail.model.types import MailFilter
from panepal.text import one_line
from panepal.window.actions.navigation import Navigation
from panepal.window.dialogs.directory import agent_picker, traffic_picker
from panepal.window.panes.stage import Stage
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.status_bar import keys_for

_SHORTEST_NEED = 20
_REMEDIES: dict[NeedKind, Action] = {
    "stuck": Action.DELIVER,
    "exit": Action.RESTART,
    "failed": Action.CONTINUE,
    "cut_off": Action.CONTINUE,
    "loop": Action.PAUSE,
    "budget": Action.PAUSE,
    "unanswered": Action.CANCEL,
}


class TalkActions:
    def __init__(
        self,
        services: Services,
        stage: Stage,
        sidebar: Sidebar,
        navigation: Navigation,
        show_change: Callable[[str], None],
    ) -> None:
        self._services, self._team, self._note = services, services.team, services.note
        self._stage, self._sidebar, self._navigation = stage, sidebar, navigation
        self._show_change = show_change
        self._last_need: Need | None = None
        self._passed: tuple[Need, ...] = ()

    def toggle_pause(self) -> None:
        self._services.issue(talk.unpause if self._team.snapshot.mail.pause else talk.pause)

    def go_to_next_need(self) -> None:
        team = self._team.snapshot
        if not (needs := team.needs):
            self._note.show("Nothing needs you.")
            return
        if self._last_need in needs:
            at = (needs.index(self._last_need) + 1) % len(needs)
        else:  # Going to a need may settle it, and the round then goes on from where it was.
            at = next((at for at, need in enumerate(needs) if need not in self._passed), 0)
        need = self._last_need = needs[at]
        self._passed = needs[:at]
        if need.task:
            self._show_change(need.task)
        elif need.pane in self._stage.frames:
            self._navigation.focus_pane(need.pane)
        elif need.message_id:
            self._navigation.browse(need.message_id)
        elif not need.pane:
            self._navigation.write()
        remedy = _REMEDIES.get(need.kind)
        hint = f" · {keys_for(team, remedy)}: {ACTIONS[remedy].label.lower()}" if remedy else ""
        room = max(self._stage.app.size.width - len(hint), _SHORTEST_NEED)
        self._note.show(one_line(need.text, room) + hint)

    def deliver_anyway(self) -> None:
        """Wake the current pane, unless only other panes' mail is stuck."""
        if not (frame := self._stage.current):
            return
        stuck = [agent.name for agent in self._team.snapshot.agents.values() if agent.stuck]
        name = frame.agent.name if frame.agent.name in stuck or not stuck else stuck[0]

        async def deliver() -> None:
            refusal = await self._team.run(talk.deliver_anyway, name)
            self._note.show(f"Not delivered: {refusal}" if refusal else f"Waking {name}.")

        self._services.tasks.start(deliver())

    def cancel_request(self) -> None:
        """Cancel the request that is chosen in the sidebar, or else an unanswered one."""
        team, conversation = self._team.snapshot, self._sidebar.conversation
        if conversation.has_focus and (chosen := conversation.chosen):
            self._sidebar.cancel(chosen.message)
            return
        requests = {request.message.id: request.message for request in team.mail.requests}
        unanswered = [need for need in team.needs if need.kind == "unanswered"]
        here = self._stage.current and self._stage.current.agent.name
        unanswered.sort(key=lambda need: (need != self._last_need, need.pane != here))
        if unanswered and (request := requests.get(unanswered[0].message_id or "")):
            self._sidebar.cancel(request)
        else:
            keys = keys_for(team, Action.CONVERSATION)
            self._note.show(f"No request is left unanswered. Choose one to cancel: {keys}")

    def find_agent(self) -> None:
        def write_to(address: str) -> None:
            self._navigation.write()
            composer = self._sidebar.composer
            composer.set_draft(f"@{address} {composer.text}")

        self._services.dialogs.load_and_open(
            partial(directory.agents, self._team.mail),
            lambda agents: agent_picker(agents, self._team.snapshot.channel, write_to),
        )

    def show_traffic(self) -> None:
        def show_mail_of(name: str) -> None:
            self._navigation.show_sidebar()
            self._sidebar.conversation.filter(MailFilter(agent=name))

        self._services.dialogs.load_and_open(
            partial(history.traffic, self._team.mail),
            lambda traffic: traffic_picker(traffic, show_mail_of),
        )
