"""Decides, strictly in order, whether each piece of input is for a pane or for the window."""

import asyncio
from collections import deque
from time import monotonic
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from panepal.config.keys import PANE_KEYS, Action
from panepal.mail.store.message_file import MAX_FILE_BYTES
from panepal.terminal import Focus, InputDecoder, InputEvent, Key, Mouse, Paste, Reply
from panepal.text import one_line, visible
from panepal.window.actions.navigation import WindowPart
from panepal.window.actions.table import ActionTable
from panepal.window.painter import Painter
from panepal.window.panes.scroll_mode import ScrollMode, Search
from panepal.window.panes.view import PaneFrame
from panepal.window.pointer import Pointer
from panepal.window.textual_internals import MouseParser, key_name_of

# A widget that closes meanwhile never answers.
_ANSWER_WITHIN = 0.5
_REST_OF_SEQUENCE_WITHIN = 0.05
_REST_OF_PASTE_WITHIN = 3.0
_REPEAT_WITHIN = 0.7
_DIALOG_WITHIN = 5.0
_FOCUS_GAINED = b"\x1b[I"
_LONGEST_PASTE_IN_A_FIELD = 20_000
# These can be repeated without the prefix.
_REPEATABLE = {
    Action.BORDER_LEFT,
    Action.BORDER_RIGHT,
    Action.BORDER_UP,
    Action.BORDER_DOWN,
    Action.SIDEBAR_WIDER,
    Action.SIDEBAR_NARROWER,
}


def pasted_text(paste: Paste) -> str:
    return visible(paste.data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))


class TextualInput:
    """Hands input to Textual, and tells when Textual has handled it."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._parser = MouseParser()

    def post(self, event: InputEvent) -> None:
        message: Any = None
        if isinstance(event, Key):
            text = event.text if event.text and event.text.isprintable() else None
            name = key_name_of(event.name) if len(event.name) == 1 else event.name
            message = events.Key(name, text)
        elif isinstance(event, Paste):
            message = events.Paste(pasted_text(event))
        elif isinstance(event, Mouse) and event.button < 4:
            message = self._parser.parse(_sgr_report(event))
        if message:
            self._app.post_message(message)

    async def settle(self) -> None:
        """Wait until the events have reached their widgets and bubbled back up to the app.

        It takes two rounds, because a widget may answer an event with a message of its own.
        """
        app = self._app
        await _drained(app)
        for _ in range(2):
            if not app.screen_stack:
                return
            screen = app.screen
            await _drained(screen)
            for widget in (app.mouse_over, screen.focused):
                for node in widget.ancestors_with_self if widget else ():
                    await _drained(node)
            await _drained(app)


def _sgr_report(mouse: Mouse) -> str:
    kind = {"move": 32, "wheel": 64}.get(mouse.action, 0)
    code = mouse.button | kind | mouse.modifier_bits
    return f"\x1b[<{code};{mouse.x + 1};{mouse.y + 1}{'m' if mouse.action == 'release' else 'M'}"


async def _drained(pump: MessagePump) -> None:
    done = asyncio.Event()
    if pump.is_running and pump.call_later(done.set):
        timer = asyncio.get_running_loop().call_later(_ANSWER_WITHIN, done.set)
        await done.wait()
        timer.cancel()


class Router(WindowPart):
    def __init__(
        self, actions: ActionTable, painter: Painter, pointer: Pointer, textual: TextualInput
    ) -> None:
        super().__init__(actions.navigation)
        self._painter = painter
        self._actions = actions
        self._pointer = pointer
        self._textual = textual
        self._decoder = InputDecoder()
        self._queue: deque[tuple[InputEvent, float]] = deque()
        self._arrived_at = 0.0
        """When the event being routed came in. It may have waited in the queue since then."""
        self._settling: asyncio.Task[None] | None = None
        self._flush_timer: asyncio.TimerHandle | None = None
        self._repeat_until = 0.0
        self._down_in_pane: set[str] = set()
        self._focus.drop_held_input = self._drop_held_keys

    @property
    def idle(self) -> bool:
        return not self._queue and not self._settling

    def feed(self, data: bytes) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
        self._accept(self._decoder.feed(data))
        if self._decoder.pending:
            self._flush_later(_REST_OF_SEQUENCE_WITHIN, force=False)

    def take_held_input(self) -> bytes:
        """For the window that gets the terminal, which should also know of its focus."""
        events = [*(event for event, _ in self._queue), *self._decoder.flush(force=True)]
        self._queue.clear()
        has_focus = self._focus.terminal_reports_focus and self._focus.terminal_has_focus
        kept = (event.raw for event in events if not isinstance(event, Mouse))
        return (_FOCUS_GAINED if has_focus else b"") + b"".join(kept)

    def _drop_held_keys(self) -> bool:
        had_keys = any(isinstance(event, Key | Paste) for event, _ in self._queue)
        self._queue = deque(held for held in self._queue if isinstance(held[0], Focus))
        self._drain()
        return had_keys

    def close(self) -> None:
        self._pointer.release()
        self._queue.clear()
        for pending in (self._flush_timer, self._settling):
            if pending:
                pending.cancel()

    def _flush_later(self, seconds: float, *, force: bool) -> None:
        def flush() -> None:
            self._accept(self._decoder.flush(force=force))
            if self._decoder.pending:
                self._flush_later(_REST_OF_PASTE_WITHIN, force=True)

        self._flush_timer = asyncio.get_running_loop().call_later(seconds, flush)

    def _accept(self, events: list[InputEvent]) -> None:
        now = monotonic()
        self._queue.extend((event, now) for event in events)
        self._drain()

    def _drain(self) -> None:
        with self._services.error_boundary():
            while self._queue and not self._settling and not self._focus.is_leaving:
                if self._waits_for_turns():
                    return
                event, self._arrived_at = self._queue.popleft()
                if self._route(event):
                    # It may move the focus or open a dialog, which decides where the rest goes.
                    self._settling = asyncio.create_task(self._settle())

    def _waits_for_turns(self) -> bool:
        """A key in scroll mode acts on what the keys before it found, but leaving never waits."""
        mode = self._focus.scroll_mode
        event, _ = self._queue[0]
        if not (mode and mode.viewport.is_busy and (job := mode.viewport.job)):
            return False
        if not isinstance(event, Key) or self._focus.after_prefix or not self._focus.is_in_pane:
            return False
        prefix = self._team.snapshot.settings.prefix
        if event.name == prefix or not mode.needs_lines_for(event):
            return False
        newest, _ = self._queue[-1]
        if isinstance(newest, Key) and newest.name in ("escape", "ctrl+c"):
            return False
        job.add_done_callback(lambda _: self._drain())
        return True

    async def _settle(self) -> None:
        await asyncio.sleep(0)
        await self._textual.settle()
        # Keys that were typed ahead are meant for the dialog that is loading, not for the pane.
        if await self._services.dialogs.wait_while_loading(_DIALOG_WITHIN):
            await self._textual.settle()
        self._settling = None
        self._drain()

    def _route(self, event: InputEvent) -> bool:
        """Returns whether later input must wait for Textual."""
        if isinstance(event, Reply):
            return False
        if isinstance(event, Focus):
            self._focus.set_terminal_focus(event.gained)
            return False
        if isinstance(event, Mouse):
            if not self._services.dialogs.is_open and self._pointer.handle(event):
                return False
            self._textual.post(event)
            return event.action in ("press", "release")
        if isinstance(event, Key) and (event.released or event.is_modifier):
            self._pass_on_release(event)
            return False
        self._focus.mark_window_used()
        self._focus.typing.note_key()
        if isinstance(event, Key) and self._run_as_command(event):
            return True
        return self._deliver(event)

    def _run_as_command(self, key: Key) -> bool:
        """Returns whether the window took the key."""
        if self._services.dialogs.is_open:
            return False
        settings = self._team.snapshot.settings
        pressed = key.name
        action = next((Action(name) for name, one in settings.keys.items() if one == pressed), None)
        repeats = action in _REPEATABLE
        if not self._focus.after_prefix:
            if key.name == settings.prefix:
                self._focus.set_after_prefix(True)
                return True
            if not repeats or self._arrived_at > self._repeat_until:
                self._repeat_until = 0.0
                return False
        self._focus.set_after_prefix(False)
        self._repeat_until = self._arrived_at + _REPEAT_WITHIN if repeats else 0.0
        if key.name == settings.prefix:
            return False
        if key.name in PANE_KEYS:
            self._actions.navigation.focus_number(int(key.name))
        elif action:
            self._actions.run(action)
        elif key.name not in ("escape", "ctrl+c"):
            self._note.show(f"Nothing is bound to {key.name} after the prefix.")
        return True

    def _deliver(self, event: Key | Paste) -> bool:
        """Give it to whatever has the keys. Returns whether later input must wait for Textual."""
        if self._focus.after_prefix:
            self._focus.set_after_prefix(False)
        frame = self._stage.current
        to_window = not self._focus.is_in_pane
        to_program = not to_window and not self._focus.scroll_mode
        if isinstance(event, Paste) and not to_program and self._refuse_if_too_large(event):
            return False
        if to_window or not frame:
            self._textual.post(event)
            typing = isinstance(event, Key) and event.text and event.text.isprintable()
            return not (typing and self._focus.is_in_text_field)
        if self._focus.scroll_mode:
            return self._scroll(frame, self._focus.scroll_mode, event)
        if not frame.view.viewport.is_live:
            frame.view.viewport.reset()
            self._focus.set_scroll_mode(None)
        elif frame.view.viewport.turns_read:
            frame.view.viewport.forget_turns()
        if isinstance(event, Key):
            self._down_in_pane.add(event.key)
        self._focus.typing.note_sent(frame.agent.name, event)
        self._painter.expect_echo()
        frame.view.pane.send(event)
        return False

    def _refuse_if_too_large(self, paste: Paste) -> bool:
        size = len(paste.data)
        if self._sidebar.composer is self._focus.widget:
            room = MAX_FILE_BYTES - len(self._sidebar.composer.draft)
            what = "a message"
        else:
            room = _LONGEST_PASTE_IN_A_FIELD
            what = "this field"
        if size > room:
            self._note.show(f"Too large for {what}: {size:,} bytes. Refer to a file instead.")
        return size > room

    def _pass_on_release(self, key: Key) -> None:
        """A program must not get the release of a key that the window took."""
        frame = self._stage.current
        is_for_pane = key.is_modifier or key.key in self._down_in_pane
        self._down_in_pane.discard(key.key)
        if frame and is_for_pane and self._focus.is_in_pane and not self._focus.scroll_mode:
            frame.view.pane.send(key)

    def _scroll(self, frame: PaneFrame, mode: ScrollMode, event: Key | Paste) -> bool:
        earlier_turns = self._actions.earlier_turns
        if isinstance(event, Paste):
            mode.paste(one_line(pasted_text(event)))
        elif isinstance(outcome := mode.press(event), Search):
            earlier_turns.search(frame, mode, outcome)
        elif outcome == "oldest":
            earlier_turns.go_to_oldest(frame, mode)
        elif outcome == "stay":
            earlier_turns.preload(frame)
        else:
            if outcome == "copy":
                self._actions.pane_text.copy(mode.viewport)
            elif outcome == "quote":
                self._actions.pane_text.quote()
            self._focus.set_scroll_mode(None)
            return True
        self._painter.repaint(frame.view)
        self._services.updates.now()
        return False
