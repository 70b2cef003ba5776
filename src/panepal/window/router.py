"""Decides, strictly in order, whether each piece of input is for a pane or for the window."""

import asyncio
from collections import deque
from time import monotonic
from typing import TYPE_CHECKING

from textual.worker import Worker

from panepal.config.keys import PANE_KEYS
from panepal.mail.store.message_file import MAX_FILE_BYTES
from panepal.terminal import Focus, InputDecoder, InputEvent, Key, Mouse, Paste, Reply
from panepal.text import one_line
from panepal.window.panes.scroll_mode import ScrollMode
from panepal.window.pointer import Pointer
from panepal.window.textual_input import TextualInput, pasted_text

if TYPE_CHECKING:
    from panepal.window.app import Window

_REST_OF_SEQUENCE_WITHIN = 0.05
_REST_OF_PASTE_WITHIN = 3.0
_REPEAT_WITHIN = 0.7
_DIALOG_WITHIN = 5.0
_LONGEST_PASTE_IN_A_FIELD = 20_000
_REPEATABLE = ("border_", "sidebar_")


class Router:
    def __init__(self, window: "Window") -> None:
        self.after_prefix = False
        self.scroll_mode: ScrollMode | None = None
        self.terminal_has_focus = True
        self._window = window
        self._pointer = Pointer(window)
        self._textual = TextualInput(window)
        self._decoder = InputDecoder()
        self._queue: deque[tuple[InputEvent, float]] = deque()
        self._arrived_at = 0.0
        """Of the event in hand. A busy window must not turn a repeat into typing."""
        self._settling: asyncio.Task[None] | None = None
        self._flush_timer: asyncio.TimerHandle | None = None
        self._opening: Worker[None] | None = None
        self._repeat_until = 0.0
        self._down_in_pane: set[str] = set()

    @property
    def idle(self) -> bool:
        return not self._queue and not self._settling

    def feed(self, data: bytes) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
        self._accept(self._decoder.feed(data))
        if self._decoder.pending:
            self._flush_later(_REST_OF_SEQUENCE_WITHIN, force=False)

    def close(self) -> None:
        self._pointer.release()
        for pending in (self._flush_timer, self._settling):
            if pending:
                pending.cancel()

    def set_scroll_mode(self, mode: ScrollMode | None) -> None:
        if self.scroll_mode:
            self.scroll_mode.viewport.reset()
        self.scroll_mode = mode
        for frame in self._window.stage.frames.values():
            self._window.painter.repaint(frame.view)
        self._window.catch_up()

    def wait_for(self, work: Worker[None]) -> None:
        """Keys typed ahead are for the dialog that this work will open, not for the pane."""
        self._opening = work

    def set_after_prefix(self, after_prefix: bool) -> None:
        self.after_prefix = after_prefix
        self._window.catch_up()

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
        with self._window.guarded():
            while self._queue and not self._settling:
                event, self._arrived_at = self._queue.popleft()
                if self._route(event):
                    # It may move the focus or open a dialog, which decides where the rest goes.
                    self._settling = asyncio.create_task(self._settle())

    async def _settle(self) -> None:
        await asyncio.sleep(0)
        await self._textual.settle()
        if opening := self._opening:
            self._opening = None
            await asyncio.wait([asyncio.create_task(opening.wait())], timeout=_DIALOG_WITHIN)
            await self._textual.settle()
        self._settling = None
        self._drain()

    def _route(self, event: InputEvent) -> bool:
        """Returns whether later input must wait for Textual."""
        window = self._window
        if isinstance(event, Reply):
            return False
        if isinstance(event, Focus):
            self.terminal_has_focus = event.gained
            window.catch_up()
            return False
        if isinstance(event, Mouse):
            if not window.has_dialog and self._pointer.handle(event):
                return False
            self._textual.post(event)
            return event.action in ("press", "release")
        if isinstance(event, Key) and (event.released or event.is_modifier):
            self._pass_on_quietly(event)
            return False
        window.mark_used()
        if isinstance(event, Key) and not window.has_dialog and self._is_command(event):
            return True
        return self._deliver(event)

    def _is_command(self, key: Key) -> bool:
        window = self._window
        settings = window.team.settings
        action = next((name for name, bound in settings.keys.items() if bound == key.name), "")
        repeats = action.startswith(_REPEATABLE)
        if not self.after_prefix:
            if key.name == settings.prefix:
                self.set_after_prefix(True)
                return True
            if not repeats or self._arrived_at > self._repeat_until:
                self._repeat_until = 0.0
                return False
        self.set_after_prefix(False)
        self._repeat_until = self._arrived_at + _REPEAT_WITHIN if repeats else 0.0
        if key.name == settings.prefix:
            return False
        if key.name in PANE_KEYS:
            window.actions.focus_number(int(key.name))
        elif action:
            window.actions.run(action)
        elif key.name not in ("escape", "ctrl+c"):
            window.flash(f"Nothing is bound to {key.name} after the prefix.")
        return True

    def _deliver(self, event: Key | Paste) -> bool:
        window = self._window
        if self.after_prefix:
            self.set_after_prefix(False)
        frame = window.stage.current
        to_window = not window.keys_go_to_pane
        if isinstance(event, Paste) and (to_window or self.scroll_mode) and self._refuses(event):
            return False
        if to_window or not frame:
            self._textual.post(event)
            typing = isinstance(event, Key) and event.text and event.text.isprintable()
            return not (typing and window.is_typing)
        if self.scroll_mode:
            return self._scroll(self.scroll_mode, event)
        if not frame.view.viewport.is_plain:
            frame.view.viewport.reset()
            self.set_scroll_mode(None)
        if isinstance(event, Key):
            self._down_in_pane.add(event.key)
        window.painter.expect_echo()
        window.team.person_typed_to(frame.agent.name)
        frame.agent.give(event)
        return False

    def _refuses(self, paste: Paste) -> bool:
        window, size = self._window, len(paste.data)
        if window.focused is window.sidebar.composer:
            room, what = MAX_FILE_BYTES - len(window.sidebar.composer.draft), "a message"
        else:
            room, what = _LONGEST_PASTE_IN_A_FIELD, "this field"
        if size > room:
            window.flash(f"{size:,} bytes are too many for {what}. Name a file that holds them.")
        return size > room

    def _pass_on_quietly(self, key: Key) -> None:
        """A program that hears releases must not get one for a press that the window took."""
        frame = self._window.stage.current
        meant = key.is_modifier or key.key in self._down_in_pane
        self._down_in_pane.discard(key.key)
        if frame and meant and self._window.keys_go_to_pane and not self.scroll_mode:
            frame.agent.give(key)

    def _scroll(self, mode: ScrollMode, event: Key | Paste) -> bool:
        window = self._window
        if isinstance(event, Paste):
            mode.paste(one_line(pasted_text(event)))
        elif (outcome := mode.press(event)) != "stay":
            if outcome == "copy":
                window.actions.copy_selection(mode.viewport)
            elif outcome == "quote":
                window.actions.quote()
            self.set_scroll_mode(None)
            return True
        if frame := window.stage.current:
            window.painter.repaint(frame.view)
        window.catch_up()
        return False
