"""Hands input to Textual, and tells when Textual has dealt with it."""

import asyncio
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from panepal.terminal import InputEvent, Key, Mouse, Paste
from panepal.text import visible
from panepal.window.textual_internals.hosting import MouseParser, key_name_of

# A widget that closes meanwhile never answers.
_ANSWER_WITHIN = 0.5


def pasted_text(paste: Paste) -> str:
    return visible(paste.data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))


class TextualInput:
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
    code = mouse.button + kind + 4 * mouse.shift + 8 * mouse.alt + 16 * mouse.ctrl
    return f"\x1b[<{code};{mouse.x + 1};{mouse.y + 1}{'m' if mouse.action == 'release' else 'M'}"


async def _drained(pump: MessagePump) -> None:
    done = asyncio.Event()
    if pump.is_running and pump.call_later(done.set):
        timer = asyncio.get_running_loop().call_later(_ANSWER_WITHIN, done.set)
        await done.wait()
        timer.cancel()
