"""A scripted agent. Like a real one, it reads its mail only when something is typed into it."""

import asyncio
import json
import os
import signal
import sys
import tty
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from panepal.demo.script import small_talk, turn_for
from panepal.terminal import InputDecoder, Key, Paste
from panepal.text import one_line, visible

# This is slow enough for a reader to follow the conversation.
_THINKING_SECONDS = 1.0
_LONGEST_ANSWER = 1 << 26


class Display:
    """A transcript that scrolls, above an input box."""

    def __init__(self, name: str) -> None:
        self.typed = ""
        self._name = name
        self._transcript: list[Text] = []
        self._status = "starting"

    def say(self, mark: str, style: str, text: str) -> None:
        self._transcript = [*self._transcript[-200:], Text.assemble((mark, style), visible(text))]
        self.draw()

    def report(self, state: str, status: str) -> None:
        self._status = status
        sys.stdout.write(f"\x1b]7501;state={state}:app=panepal-demo\x1b\\")
        self.draw()

    def draw(self) -> None:
        cols, rows = os.get_terminal_size()
        console = Console(width=cols, color_system="standard", force_terminal=True)
        rule = Text("─" * cols, "bright_black")
        typed = Text(visible(self.typed)).wrap(console, max(cols - 3, 1))
        box = [Text.assemble("  " if n else ("❯ ", "bold"), line) for n, line in enumerate(typed)]
        status = Text(f"{self._name} · scripted · {self._status}"[:cols], "dim")
        above = [line for entry in self._transcript for line in entry.wrap(console, cols)]
        room = max(rows - len(box) - 3, 0)
        above = above[-room:] if room else []
        lines = [*above, *(Text() for _ in range(room - len(above))), rule, *box, rule, status][
            -rows:
        ]
        with console.capture() as drawn:
            for y, line in enumerate(lines, 1):
                console.out(f"\x1b[{y}H\x1b[2K", end="", highlight=False)
                console.print(line, end="", soft_wrap=True)
        cursor = f"\x1b[{max(rows - 2, 1)};{cell_len(box[-1].plain) + 1}H"
        sys.stdout.write(f"\x1b[?2026h{drawn.get()}{cursor}\x1b[?2026l")
        sys.stdout.flush()


class Client:
    """Just enough of an MCP client to call tools. The SDK would take seconds to import."""

    def __init__(self, server: asyncio.subprocess.Process) -> None:
        assert server.stdin and server.stdout
        self._requests = server.stdin
        self._answers = server.stdout
        self._id = 0

    async def initialize(self) -> None:
        client = {"name": "panepal-demo", "version": "1"}
        await self.ask(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self._send(method="notifications/initialized")

    async def ask(self, method: str, **params: object) -> Any:
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        while (answer := json.loads(await self._answers.readline())).get("id") != self._id:
            pass
        return answer["result"]

    def _send(self, **message: object) -> None:
        self._requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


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
        display.say(
            "It uses no model, account or network. The pane and mail are real.", "dim", "\n"
        )
        pipe = asyncio.subprocess.PIPE
        server = await asyncio.create_subprocess_exec(
            *server_command, stdin=pipe, stdout=pipe, stderr=DEVNULL, limit=_LONGEST_ANSWER
        )
        client = Client(server)
        await client.initialize()
        display.report("idle", "ready")
        while (prompt := await self._prompts.get()) is not None:
            display.report("working", "working…")
            display.say("> ", "bold blue", prompt)
            if "check_messages" in prompt:
                await self._answer_mail(client)
            else:
                display.say("● ", "magenta", small_talk(self._name, prompt) + "\n")
            display.report("idle", "ready")
        server.terminate()
        await server.wait()

    async def _answer_mail(self, client: Client) -> None:
        for message in (await self._call(client, "check_messages")).get("messages", []):
            sender = message["sender"]
            body = message["body"] or ""
            self._display.say(f"  └ {sender}: ", "cyan", one_line(body.partition("\n")[0], 60))
            if turn := turn_for(self._name, sender, body):
                self._display.say("● ", "yellow", f"{turn.work}…")
                await asyncio.sleep(_THINKING_SECONDS)
                for name, text in turn.files.items():
                    Path(name).write_text(text)
                    self._display.say("  └ wrote ", "cyan", name)
                for tool, arguments in turn.calls:
                    await asyncio.sleep(_THINKING_SECONDS)
                    await self._call(client, tool, **arguments)
                if turn.answer:
                    reply = {"body": turn.answer, "to": sender, "in_reply_to": message["id"]}
                    await self._call(client, "send_message", **reply)
        self._display.say("", "", "")

    async def _call(self, client: Client, tool: str, **arguments: object) -> dict[str, Any]:
        self._display.say("● ", "green", f"panepal {tool}")
        result = await client.ask("tools/call", name=tool, arguments=arguments)
        text = "".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            self._display.say("  └ ", "red", text)
            return {}
        answer: dict[str, Any] = json.loads(text)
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
