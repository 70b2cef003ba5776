"""Pausing delivery, forcing a wake, cancelling a request and finding whom to write to."""

from functools import partial

from panepal.agents.operations import turns
from panepal.config.keys import Action
from panepal.mail.model.types import MailFilter
from panepal.mail.operations import directory, history
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.actions.needs import NeedActions
from panepal.window.dialogs.picker import agent_picker, traffic_picker
from panepal.window.status_bar import keys_for


class MessageActions(WindowPart):
    def __init__(self, navigation: Navigation, needs: NeedActions) -> None:
        super().__init__(navigation)
        self._needs = needs

    def toggle_pause(self) -> None:
        self._services.issue(turns.unpause if self._team.snapshot.mail.pause else turns.pause)

    def deliver_anyway(self) -> None:
        """Wake the current pane, unless only other panes' mail is stuck."""
        if not (frame := self._stage.current):
            return
        stuck = [agent.name for agent in self._team.snapshot.agents.values() if agent.stuck]
        name = frame.agent.name if frame.agent.name in stuck or not stuck else stuck[0]

        async def deliver() -> None:
            refusal = await self._team.run(turns.deliver_anyway, name)
            self._note.show(f"Not delivered: {refusal}" if refusal else f"Waking {name}.")

        self._services.tasks.start(deliver())

    def cancel_request(self) -> None:
        """Cancel the request that is selected in the sidebar, or else an unanswered one."""
        team = self._team.snapshot
        conversation = self._sidebar.conversation
        if conversation.has_focus and (chosen := conversation.chosen):
            self._sidebar.cancel(chosen.message)
            return
        requests = {request.message.id: request.message for request in team.mail.requests}
        unanswered = [need for need in team.needs if need.kind == "unanswered"]
        here = self._stage.current and self._stage.current.agent.name
        last = self._needs.last_need
        unanswered.sort(key=lambda need: ((team.channel, need) != last, need.pane != here))
        if unanswered and (request := requests.get(unanswered[0].message_id or "")):
            self._sidebar.cancel(request)
        else:
            keys = keys_for(team, Action.CONVERSATION)
            self._note.show(
                f"There are no unanswered requests. Press {keys} to select another one."
            )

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
