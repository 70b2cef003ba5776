"""A scripted agent. Like a real one, it reads its mail only when something is typed into it."""

import asyncio
import json
import os
import signal
import sys
import tty
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panepal.demo.display import Display
from panepal.demo.script import FILE, small_talk, turn_for
from panepal.terminal import InputDecoder, Key, Paste
from panepal.text import one_line

if TYPE_CHECKING:
    from mcp import Client

# Slow enough that a person can follow the talk.
_THINKING_SECONDS = 0.8


class DemoAgent:
    def __init__(self, name: str) -> None:
        self._name = name
        self._display = Display(name)
        self._decoder = InputDecoder()
        self._prompts: asyncio.Queue[str | None] = asyncio.Queue()

    async def run(self, server_command: list[str]) -> None:
        loop = asyncio.get_running_loop()
        display = self._display
        loop.add_reader(0, self._read_keys)
        loop.add_signal_handler(signal.SIGWINCH, display.draw)
        display.report("working", "starting")
        display.say(self._name, "bold magenta", " is a scripted demo agent.")
        display.say("No model, account or network; real pane, MCP server and wakes.", "dim", "\n")
        from mcp import Client, StdioServerParameters  # Slow, so the screen is drawn first.

        server = StdioServerParameters(command=server_command[0], args=server_command[1:])
        async with Client(server) as client:
            while True:
                display.report("idle", "ready")
                if (prompt := await self._prompts.get()) is None:
                    return
                display.report("working", "working…")
                display.say("> ", "bold blue", prompt)
                if "check_messages" in prompt:
                    await self._answer_mail(client)
                else:
                    display.say("● ", "magenta", small_talk(self._name, prompt) + "\n")

    async def _answer_mail(self, client: "Client") -> None:
        for message in (await self._call(client, "check_messages")).get("messages", []):
            sender = message["sender"]
            body = message["body"] or ""
            self._display.say(f"  └ {sender}: ", "cyan", one_line(body.partition("\n")[0], 60))
            if turn := turn_for(self._name, sender, body):
                self._display.say("● ", "yellow", f"{turn.work}…")
                await asyncio.sleep(_THINKING_SECONDS)
                if turn.code:
                    Path(FILE).write_text(turn.code)
                # The thread began with the task. The reviewer may not have started yet.
                answered = message["thread" if turn.ends_task else "id"]
                reply = {"body": turn.body, "to": turn.to, "in_reply_to": answered, "force": True}
                await self._call(client, "send_message", **reply, request=bool(turn.code))
                self._display.say("  └ sent to ", "cyan", turn.to)
        self._display.say("", "", "")

    async def _call(self, client: "Client", tool: str, **arguments: object) -> dict[str, Any]:
        self._display.say("● ", "green", f"panepal {tool}")
        result = await client.call_tool(tool, arguments)
        text = "".join(getattr(block, "text", "") for block in result.content)
        if result.is_error:
            self._display.say("  └ ", "red", text)
            return {}
        answer: dict[str, Any] = result.structured_content or json.loads(text)
        return answer

    def _read_keys(self) -> None:
        display = self._display
        for event in self._decoder.feed(os.read(0, 1 << 16)):
            if isinstance(event, Paste):
                display.typed += one_line(event.data.decode(errors="replace").replace("\r", "\n"))
            elif not isinstance(event, Key):
                continue
            elif event.name == "enter" and display.typed.strip():
                self._prompts.put_nowait(display.typed)
                display.typed = ""
            elif event.name == "backspace":
                display.typed = display.typed[:-1]
            elif event.name in ("ctrl+c", "ctrl+u") and display.typed:
                display.typed = ""
            elif event.name in ("ctrl+c", "ctrl+d"):
                self._prompts.put_nowait(None)
            elif event.text and event.text.isprintable():
                display.typed += event.text
        display.draw()


if __name__ == "__main__":
    tty.setraw(0)
    sys.stdout.write("\x1b[?2004h")
    asyncio.run(DemoAgent(sys.argv[1]).run(sys.argv[2:]))
