"""Joins the conversation, its filters, the open requests and the composer."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Protocol

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Input, TextArea

from panepal.api.callers import PERSON
from panepal.api.mail import directory, history, mailbox, moderation
from panepal.errors import PanepalError
from panepal.host.ipc.protocol import Control
from panepal.host.team.team import Team
from panepal.mail.model.addresses import Address
from panepal.mail.model.message import Message
from panepal.mail.model.types import Entry, MailFilter
from panepal.names import ALL, ANY, HUMAN
from panepal.text import one_line
from panepal.window.dialogs.picker import Choice, Picker
from panepal.window.links import Chosen, Links, link
from panepal.window.sidebar import captions
from panepal.window.sidebar.card import withholdable
from panepal.window.sidebar.composer import Composer, split_mentions
from panepal.window.sidebar.conversation import Conversation
from panepal.window.sidebar.outbox import Outbox
from panepal.window.status_bar import keys_for

_SENT_KEPT, _LONGEST_KEPT = 100, 20_000
_AGE_SECONDS = 20


class Surroundings(Protocol):
    @property
    def to_terminal(self) -> Callable[[bytes | Control], None]: ...
    def flash(self, note: str | None) -> None: ...
    def perform(self, work: Coroutine[Any, Any, object]) -> object: ...


class Sidebar(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back"),
        Binding("slash", "run('search')"),
        Binding("f", "run('filter')"),
        Binding("m,i", "run('write')"),
    ]

    def __init__(self, team: Team, window: Surroundings) -> None:
        super().__init__()
        self._team, self._window = team, window
        self.conversation = Conversation(team, self._caption, window.flash)
        self.composer = Composer(team.record, self._addresses)
        self._heading, self._requests = Links(id="heading"), Links(id="requests")
        self._news, self._hint = Links(id="news"), Links(id="hint")
        self._standstill = Links(id="standstill")
        self._search = Input(placeholder="Search the messages", compact=True)
        self._search.cursor_blink = False
        self._mail = team.mail.acting_as(PERSON)
        self._outbox = Outbox(self._mail)
        self._one_send = asyncio.Lock()
        self._reply_to: Message | None = None
        self._elsewhere: list[str] = []
        self._ages: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._search, self._requests, self.conversation)
        yield from (self._news, self._standstill, self.composer, self._hint)

    def follow_team(self) -> None:
        if self.conversation.is_mounted:
            self.conversation.follow_team()

    def commands(self) -> dict[str, Callable[[], object]]:
        """For the command palette."""
        conversation = self.conversation
        on_chosen = {
            "Reply to the message": "reply",
            "Copy the message": "copy",
            "Show the message's thread": "thread",
            "Fold or unfold the message": "fold",
            "Show or hide the message's source": "source",
            "Withhold or release the message": "withhold",
        }
        return {
            "Search the messages": self.begin_search,
            "Filter the messages by agent": partial(self.action_run, "filter"),
            "Show all messages": partial(self.action_run, "clear"),
            "Write in $EDITOR": partial(self.action_run, "edit"),
            **{label: partial(conversation.ask, verb) for label, verb in on_chosen.items()},
        }

    def browse(self, message_id: str | None = None) -> None:
        self.screen.set_focus(self.conversation)
        if message_id:
            self.conversation.go_to(message_id)

    def cancel(self, request: Message) -> None:
        async def cancel() -> None:
            await self._team.monitor.run(mailbox.cancel, PERSON, request.id)
            self._window.flash(f"Cancelled “{one_line(request.subject or request.body, 60)}”.")

        self._window.perform(cancel())

    def begin_search(self) -> None:
        self._search.display = True
        self.screen.set_focus(self._search)

    def action_back(self) -> None:
        if self._search.has_focus or (
            self.conversation.has_focus and self.conversation.feed.is_filtered
        ):
            self.action_run("clear")
        elif self._reply_to and self.composer.has_focus:
            self.action_run("unreply")
        else:
            self.screen.set_focus(None)

    def action_run(self, verb: str, argument: str = "") -> None:
        conversation = self.conversation
        match verb:
            case "search":
                self.begin_search()
            case "filter":
                self._pick_agent()
            case "clear":
                self._search.display, self._search.value = False, ""
                conversation.filter(MailFilter())
                self.browse()
            case "follow":
                conversation.action_follow()
            case "message":
                self.browse(argument)
            case "complete":
                self.composer.complete(argument)
            case "write":
                self.screen.set_focus(self.composer)
            case "unreply":
                self._reply_to = None
            case "send":
                self._send()
            case "edit":
                self._window.to_terminal({"edit": self.composer.draft})
            case "pageup" | "pagedown":
                conversation.action_turn(-1 if verb == "pageup" else 1)
        self._caption()

    def on_chosen(self, chosen: Chosen) -> None:
        if chosen.verb != "pause":  # That one is the window's.
            chosen.stop()
            self.action_run(chosen.verb, chosen.argument)

    def on_composer_asked(self, asked: Composer.Asked) -> None:
        self.action_run(asked.verb)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not event.value.strip():
            self.action_run("clear")
            return
        self._search.display = False
        self.conversation.filter(replace(self.conversation.feed.only, query=event.value))
        self.browse()

    def on_text_area_changed(self, _: TextArea.Changed) -> None:
        self._team.record.draft = self.composer.draft
        self._team.record_writer.save_soon()
        self._caption()

    def on_descendant_focus(self) -> None:
        self._search.display = self._search.has_focus
        if self.composer.has_focus:
            self._window.perform(self._find_addresses())

    def on_conversation_asked(self, asked: Conversation.Asked) -> None:
        entry, message, perform = asked.entry, asked.entry.message, self._window.perform
        if asked.verb == "seen" and entry.states.get(HUMAN) == "queued":
            perform(asyncio.to_thread(mailbox.mark_read, self._mail, [message.id]))
        elif asked.verb == "reply":
            self._reply_to = message
            self.action_run("write")
        elif asked.verb == "copy":
            perform(self._copy(entry))
        elif asked.verb == "thread":
            self.conversation.filter(MailFilter(thread=message.id))
        elif asked.verb == "cancel":
            self.cancel(message)
        elif asked.verb == "withhold":
            self._pick_withheld(entry)

    def _caption(self) -> None:
        team, conversation, width = self._team, self.conversation, self.conversation.size.width
        self._heading.show(captions.heading(conversation.feed.only, width))
        requests = team.monitor.overview.requests
        self._requests.display = bool(requests)
        self._requests.show(captions.open_requests(requests, width))
        if requests and not self._ages:
            self._ages = self.set_interval(_AGE_SECONDS, self._caption)
        pause, trouble = team.monitor.overview.pause, team.monitor.warning
        self._standstill.display = bool(pause or trouble)
        self._standstill.show(captions.standstill(pause, trouble, keys_for(team, "pause")))
        unseen = conversation.feed.unseen
        news = f" ↓ {unseen} new " if unseen else " ↓ newest "
        self._news.show("" if conversation.following else link(news, "bold reverse", "follow"))
        addresses, _ = split_mentions(self.composer.text[:1000])
        self.composer.border_title = captions.addressing(addresses, self._reply_to)
        writing = self.composer.has_focus
        placeholder = "@name for one agent" if writing else f"{keys_for(team, 'write')} to write"
        self.composer.placeholder = Content(placeholder)
        if writing:
            self._hint.show(captions.writing_hint(self.composer.completions, bool(self._reply_to)))
        else:
            self._hint.show(captions.BROWSING_HINT if conversation.has_focus else "")

    def _addresses(self) -> list[str]:
        return list(dict.fromkeys([*self._team.agents, ALL, ANY, *self._elsewhere]))

    async def _find_addresses(self) -> None:
        here = self._team.address.channel
        agents = await asyncio.to_thread(directory.agents, self._mail)
        known = [Address(one.channel, one.name).seen_from(here) for one in agents]
        self._elsewhere = sorted(known, key=lambda address: "/" in address)

    def _send(self) -> None:
        if split_mentions(self.composer.text)[1].strip():
            reply_to, self._reply_to = self._reply_to, None
            self._window.perform(self._deliver(self.composer.take_draft(), reply_to))

    async def _deliver(self, draft: str, reply_to: Message | None) -> None:
        team = self._team
        seen = [message.id for message in team.monitor.overview.for_human]
        try:
            async with self._one_send:
                await asyncio.to_thread(self._outbox.send, draft, reply_to, seen)
        except PanepalError:
            team.record.draft = "\n".join(filter(None, [draft, self.composer.draft]))
            self._reply_to = reply_to
            self.call_later(self.composer.set_draft, team.record.draft)
            raise
        if len(draft) <= _LONGEST_KEPT and team.record.sent[-1:] != [draft]:
            team.record.sent = [*team.record.sent, draft][-_SENT_KEPT:]
        self.conversation.action_follow()

    async def _copy(self, entry: Entry) -> None:
        whole = await asyncio.to_thread(history.get, self._mail, entry.message.id)
        self.app.copy_to_clipboard(whole.body)
        self._window.flash("Copied the message.")

    def _pick_agent(self) -> None:
        shown = [entry.message.sender for entry in self.conversation.feed.entries]
        choices = [
            Choice(one_line(name, 40), partial(self.conversation.filter, MailFilter(agent=name)))
            for name in dict.fromkeys([*self._team.agents, HUMAN, *shown])
        ]
        self.app.push_screen(Picker("Show messages from or to", choices))

    def _pick_withheld(self, entry: Entry) -> None:
        def toggle(name: str) -> None:
            verb = moderation.release if entry.states[name] == "withheld" else moderation.withhold
            self._window.perform(asyncio.to_thread(verb, self._mail, entry.message.id, name))

        names = withholdable(entry, self._team)
        if len(names) == 1:
            toggle(names[0])
        elif names:
            choices = [Choice(n, partial(toggle, n), entry.states[n]) for n in names]
            self.app.push_screen(Picker("Withhold from, or release to", choices))
        elif self._team.monitor.overview.pause:
            self._window.flash("This message is not waiting for anyone.")
        else:
            self._window.flash(f"Pause the talk first: {keys_for(self._team, 'pause')}")
