"""The sidebar: the conversation, its filters, the open requests, and the composer."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, assert_never

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, TextArea

from panepal.agents.operations import turns
from panepal.config.keys import Action
from panepal.errors import PanepalError
from panepal.mail.model.addresses import Address
from panepal.mail.model.message import Message
from panepal.mail.model.types import Entry, MailFilter
from panepal.mail.operations import directory, history, mailbox, moderation
from panepal.names import ALL, ANY, HUMAN
from panepal.tasks.status import TaskView
from panepal.team.operations import window_state
from panepal.text import one_line
from panepal.window.commands import (
    CompleteAddress,
    LinkClicked,
    LinkLabel,
    MessageCommand,
    ShowMessage,
    SidebarCommand,
    ToggleStory,
    link,
)
from panepal.window.dialogs.base import LineField
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.services import Services
from panepal.window.sidebar import captions
from panepal.window.sidebar.card import is_of_task, withholdable
from panepal.window.sidebar.composer import (
    Composer,
    Outbox,
    addressed_panes,
    default_address,
    split_mentions,
)
from panepal.window.sidebar.conversation import Conversation
from panepal.window.sidebar.feed import story_of
from panepal.window.status_bar import keys_for
from panepal.window.turn_control import has_turn_running, interrupt_report

_COMMAND_KEYS = {
    "escape": SidebarCommand.BACK,
    "slash": SidebarCommand.SEARCH,
    "f": SidebarCommand.FILTER,
    "m": SidebarCommand.WRITE,
    "i": SidebarCommand.WRITE,
}
_SIDEBAR_LABELS = {
    SidebarCommand.SEARCH: "Search the messages",
    SidebarCommand.FILTER: "Filter the messages by agent",
    SidebarCommand.SHOW_ALL: "Show all messages",
    SidebarCommand.LIST_REQUESTS: "List the open requests",
    SidebarCommand.FIRST_NEW: "Go to the first new message",
    SidebarCommand.OPEN_EDITOR: "Write in $EDITOR",
    SidebarCommand.INTERRUPT_AND_SEND: "Interrupt the recipients and send the draft",
}
_MESSAGE_LABELS = {
    MessageCommand.REPLY: "Reply to the message",
    MessageCommand.COPY: "Copy the message",
    MessageCommand.SHOW_THREAD: "Show the message's thread",
    MessageCommand.TOGGLE_FOLD: "Fold or unfold the message",
    MessageCommand.TOGGLE_SOURCE: "Show or hide the message's source",
    MessageCommand.TOGGLE_RECEIPTS: "Show or hide the message's receipts",
    MessageCommand.WITHHOLD: "Withhold or release the message",
}


class _Outgoing(NamedTuple):
    draft: str
    addresses: list[str]
    body: str
    reply_to: Message | None


class Sidebar(Widget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        team = services.team
        self._services = services
        self._team = team
        self._mail = team.mail
        self.conversation = Conversation(team, self._update_captions, services.note.show)
        self.composer = Composer(team.snapshot.draft, lambda: team.snapshot.sent, self._addresses)
        self._heading = LinkLabel(id="heading")
        self._requests = LinkLabel(id="requests")
        self._newer = LinkLabel(id="newer")
        self._hint = LinkLabel(id="hint")
        self._hold_reason = LinkLabel(id="hold-reason")
        self._followed: TaskView | None = None
        """The task whose story it shows."""
        self._follows_task = False
        self._search = LineField("Search the messages")
        self._saved_draft = team.snapshot.draft
        self._outbox = Outbox(self._mail)
        self._send_lock = asyncio.Lock()
        self._reply_to: Message | None = None
        self._known_addresses: list[str] = []
        self._title = Content()

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._search, self._requests, self.conversation)
        yield from (self._newer, self._hold_reason, self.composer, self._hint)

    def follow_team(self, chosen: TaskView | None, follows_task: bool) -> None:
        if self.conversation.is_mounted:
            self._follows_task = follows_task
            self._followed = chosen if follows_task and chosen and chosen.is_assigned else None
            self.conversation.show_story(story_of(self._followed))
            self._address_followed_task()
            self.conversation.follow_team()
            draft = self._team.snapshot.draft
            if not self._team.is_last_used and draft != self._saved_draft:
                self._saved_draft = draft
                self.composer.set_draft(draft)

    def palette_entries(self) -> dict[str, Callable[[], object]]:
        on_message = self.conversation.focus_and_run
        return {
            **{label: partial(self.run, command) for command, label in _SIDEBAR_LABELS.items()},
            **{label: partial(on_message, command) for command, label in _MESSAGE_LABELS.items()},
        }

    def focus_composer(self) -> None:
        self.screen.set_focus(self.composer)

    def browse(self, message_id: str | None = None) -> None:
        self.screen.set_focus(self.conversation)
        if message_id:
            self.conversation.go_to(message_id)

    def cancel(self, request: Message) -> None:
        async def cancel() -> None:
            await self._team.run(turns.cancel_request, request.id)
            self._services.note.show(
                f"Cancelled “{one_line(request.subject or request.body, 60)}”."
            )

        self._services.tasks.start(cancel())

    def begin_search(self) -> None:
        self._search.display = True
        self.screen.set_focus(self._search)

    def run(self, command: SidebarCommand | ShowMessage | CompleteAddress) -> None:
        match command:
            case ShowMessage(id):
                self.browse(id)
            case CompleteAddress(address):
                self.composer.complete(address)
            case SidebarCommand.BACK:
                self._go_back()
            case SidebarCommand.SEARCH:
                self.begin_search()
            case SidebarCommand.FILTER:
                self._pick_agent()
            case SidebarCommand.SHOW_ALL:
                self._show_all()
            case SidebarCommand.FOLLOW:
                self.conversation.action_follow()
            case SidebarCommand.PAGE_UP:
                self.conversation.action_page(-1)
            case SidebarCommand.PAGE_DOWN:
                self.conversation.action_page(1)
            case SidebarCommand.WRITE:
                self.focus_composer()
            case SidebarCommand.SEND:
                self._send(interrupts=False)
            case SidebarCommand.INTERRUPT_AND_SEND:
                self._send(interrupts=True)
            case SidebarCommand.OPEN_EDITOR:
                self._services.to_relay({"edit": self.composer.draft})
            case SidebarCommand.CANCEL_REPLY:
                self._reply_to = None
            case SidebarCommand.TO_EVERYONE:
                self._services.issue(window_state.keep_addressees, [])
            case SidebarCommand.LIST_REQUESTS:
                self._pick_request()
            case SidebarCommand.FIRST_NEW:
                self.conversation.go_to_first_new()
            case _:
                assert_never(command)
        self._update_captions()

    def on_key(self, event: events.Key) -> None:
        if command := _COMMAND_KEYS.get(event.key):
            event.stop()
            self.run(command)
        elif event.key == "v":
            self.post_message(LinkClicked(Action.READ))
        elif event.key == "T":
            self.post_message(LinkClicked(ToggleStory()))

    def on_composer_command_key(self, key: Composer.CommandKey) -> None:
        self.run(key.command)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not event.value.strip():
            self.run(SidebarCommand.SHOW_ALL)
            return
        self._search.display = False
        self.conversation.filter(replace(self.conversation.feed.only, query=event.value))
        self.browse()

    def on_text_area_changed(self, _: TextArea.Changed) -> None:
        if (draft := self.composer.draft) != self._saved_draft:
            self._saved_draft = draft
            self._services.issue(window_state.save_draft, draft)
        self._update_captions()

    def on_descendant_focus(self) -> None:
        self._search.display = self._search.has_focus
        if self.composer.has_focus:
            self._services.tasks.start(self._find_addresses())

    def on_conversation_message_chosen(self, chosen: Conversation.MessageChosen) -> None:
        if chosen.entry.states.get(HUMAN) == "queued":
            ids = [chosen.entry.message.id]
            self._services.tasks.start(asyncio.to_thread(mailbox.mark_read, self._mail, ids))

    def on_conversation_command_given(self, given: Conversation.CommandGiven) -> None:
        entry = given.entry
        match given.command:
            case MessageCommand.REPLY:
                self._reply_to = entry.message
                self.run(SidebarCommand.WRITE)
            case MessageCommand.COPY:
                self._services.tasks.start(self._copy(entry))
            case MessageCommand.SHOW_THREAD:
                self.conversation.filter(MailFilter(thread=entry.message.id))
            case MessageCommand.TOGGLE_FOLD:
                self.conversation.toggle_fold(entry)
            case MessageCommand.TOGGLE_SOURCE:
                self.conversation.toggle_source(entry)
            case MessageCommand.TOGGLE_RECEIPTS:
                self.conversation.toggle_receipts(entry)
            case MessageCommand.WITHHOLD:
                self._pick_withheld(entry)
            case MessageCommand.CANCEL:
                self.cancel(entry.message)
            case _:
                assert_never(given.command)

    def _go_back(self) -> None:
        conversation = self.conversation
        if self._search.has_focus or (conversation.has_focus and conversation.feed.is_filtered):
            self._show_all()
        elif self._reply_to and self.composer.has_focus:
            self._reply_to = None
        else:
            self.screen.set_focus(None)

    def _show_all(self) -> None:
        self._search.display = False
        self._search.value = ""
        self.conversation.filter(MailFilter())
        self.browse()

    def _update_captions(self) -> None:
        team = self._team.snapshot
        conversation = self.conversation
        width = conversation.size.width
        self._heading.show(
            captions.heading(
                conversation.feed.only,
                width,
                self._followed,
                is_reading=conversation.is_reading,
                follows_task=self._follows_task if team.current_tasks else None,
            )
        )
        # A task's requests are in the list.
        requests = [one for one in team.mail.requests if not is_of_task(one.message, team)]
        self._requests.display = bool(requests)
        self._requests.show(captions.open_requests(requests, width))
        pause = team.mail.pause
        trouble = team.mail_warning
        self._hold_reason.display = bool(pause or trouble)
        self._hold_reason.show(captions.hold_reason(pause, trouble, keys_for(team, Action.PAUSE)))
        unseen = conversation.feed.unseen
        text = f" ↓ {unseen} new " if unseen else " ↓ newest "
        follow = link(text, "bold reverse", SidebarCommand.FOLLOW)
        first_new = link(" ↑ more new messages ", "bold reverse", SidebarCommand.FIRST_NEW)
        jump = first_new if conversation.has_new_above else ""
        self._newer.show(jump if conversation.following else follow)
        addresses, _ = self._addressed(self.composer.text[:1000])
        self.composer.set_class(bool(addresses) and addresses != [ALL], "-is-private")
        if not (title := captions.addressing(addresses, self._reply_to)).is_same(self._title):
            self._title = title
            self.composer.border_title = title
        writing = self.composer.has_focus
        write_keys = keys_for(team, Action.WRITE)
        usage = "@name or @all to switch" if team.addressees else "@name for one agent"
        placeholder = usage if writing else f"{write_keys} to write"
        self.composer.placeholder = Content(placeholder)
        if writing:
            names = addressed_panes(addresses, self._reply_to, team)
            hint = captions.writing_hint(
                self.composer.completions,
                width,
                replying=bool(self._reply_to),
                is_kept=bool(team.addressees),
                can_interrupt=any(has_turn_running(team.agents[name]) for name in names),
            )
            self._hint.show(hint)
        else:
            keys = captions.READING_HINT if conversation.is_reading else captions.BROWSING_HINT
            self._hint.show(keys if conversation.has_focus else "")

    def _addresses(self) -> list[str]:
        return list(dict.fromkeys([*self._team.snapshot.agents, ALL, ANY, *self._known_addresses]))

    async def _find_addresses(self) -> None:
        here = self._team.snapshot.channel
        agents = await asyncio.to_thread(directory.agents, self._mail)
        known = [Address(one.channel, one.name).seen_from(here) for one in agents]
        self._known_addresses = sorted(known, key=lambda address: "/" in address)

    def _addressed(self, text: str) -> tuple[list[str], str]:
        """The addressees and the body. With none named, a message follows the one before."""
        addresses, body = split_mentions(text)
        return addresses or ([] if self._reply_to else list(self._team.snapshot.addressees)), body

    def _address_followed_task(self) -> None:
        """A draft that is begun keeps its addressee, whatever becomes of the task."""
        team = self._team.snapshot
        agent = self._followed.agent if self._followed else None
        is_free = self._team.is_last_used and not self.composer.text
        if is_free and agent and agent in team.agents and team.addressees != (agent,):
            self._services.issue(window_state.keep_addressees, [agent])

    def _send(self, *, interrupts: bool) -> None:
        addresses, body = self._addressed(self.composer.draft)
        is_kept = not split_mentions(self.composer.text)[0]
        if is_kept and (gone := self._team.snapshot.removed.intersection(addresses)):
            self._services.note.show(f"{min(gone)} has left the team. Start with @name or @all.")
        elif body.strip():
            outgoing = _Outgoing(self.composer.take_draft(), addresses, body, self._reply_to)
            self._reply_to = None
            self._services.tasks.start(self._send_draft(outgoing, interrupts))

    async def _send_draft(self, outgoing: _Outgoing, interrupts: bool) -> None:
        """A draft that is refused goes back into the composer, even if the window has closed."""
        draft, addresses, body, reply_to = outgoing
        team = self._team.snapshot
        kept = addresses or [default_address(reply_to)]
        seen = [one.id for one in team.mail.for_human if ALL in kept or one.sender in kept]
        await self._team.run(window_state.keep_addressees, [] if kept == [ALL] else kept)
        try:
            async with self._send_lock:
                # Sent first, the message could start the very turn that is interrupted.
                report = await self._interrupt_addressees(outgoing) if interrupts else None
                await asyncio.to_thread(self._outbox.send, addresses, body, reply_to, seen)
        except PanepalError:
            restored = "\n".join(filter(None, [draft, self.composer.draft]))
            self._reply_to = reply_to
            self.call_later(self.composer.set_draft, restored)
            await self._team.run(window_state.keep_addressees, list(team.addressees))
            await self._team.run(window_state.save_draft, restored)
            raise
        if report:
            self._services.note.show(f"Sent. {report}")
        await self._team.run(window_state.remember_sent, draft)
        self.conversation.action_follow()

    async def _interrupt_addressees(self, outgoing: _Outgoing) -> str:
        """Returns what happened. No refusal may keep the message from being sent."""
        names = addressed_panes(outgoing.addresses, outgoing.reply_to, self._team.snapshot)
        if not names:
            return "No recipient is in this team, so nobody was interrupted."
        self._services.note.show(f"Interrupting {', '.join(names)}, then sending…")
        try:
            outcomes = await self._team.run(turns.interrupt, names)
        except PanepalError as error:
            return f"Not interrupted: {error}"
        return interrupt_report(outcomes) or "No agent was working."

    async def _copy(self, entry: Entry) -> None:
        whole = await asyncio.to_thread(history.get, self._mail, entry.message.id)
        self._services.copy(whole.body)
        self._services.note.show("Copied the message.")

    def _pick_request(self) -> None:
        choices = [
            Choice(captions.request_line(one, 56).plain, partial(self.browse, one.message.id))
            for one in self._team.snapshot.mail.requests
        ]
        self._services.dialogs.open(Picker("Open requests", choices))

    def _pick_agent(self) -> None:
        shown = [entry.message.sender for entry in self.conversation.feed.entries]
        choices = [
            Choice(one_line(name, 40), partial(self.conversation.filter, MailFilter(agent=name)))
            for name in dict.fromkeys([*self._team.snapshot.agents, HUMAN, *shown])
        ]
        self._services.dialogs.open(Picker("Show messages from or to", choices))

    def _pick_withheld(self, entry: Entry) -> None:
        def toggle(name: str) -> None:
            is_withheld = entry.states[name] == "withheld"
            change = moderation.release if is_withheld else moderation.withhold
            self._services.tasks.start(
                asyncio.to_thread(change, self._mail, entry.message.id, name)
            )

        names = withholdable(entry, self._team.snapshot)
        if len(names) == 1:
            toggle(names[0])
        elif names:
            choices = [Choice(n, partial(toggle, n), entry.states[n]) for n in names]
            self._services.dialogs.open(Picker("Withhold from, or release to", choices))
        elif self._team.snapshot.mail.pause:
            self._services.note.show("This message is not waiting for anyone.")
        else:
            keys = keys_for(self._team.snapshot, Action.PAUSE)
            self._services.note.show(f"Press {keys} to pause delivery first.")
