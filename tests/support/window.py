"""A real team and real windows on real sockets, inside the test's own event loop."""

import asyncio
import os
import select
import socket
import weakref

from panepal.agent_spec import AgentSpec
from panepal.agents.planning import HarnessCatalog
from panepal.calls.callers import HOST, PERSON
from panepal.config.keys import ACTIONS
from panepal.ipc.address import TeamAddress
from panepal.ipc.connection import ClientConnection
from panepal.ipc.protocol import FrameReader, frame
from panepal.mail.operations.local import LocalConnection
from panepal.team import themes
from panepal.team.record import TeamRecord
from panepal.team.team import Team
from panepal.terminal import capture
from panepal.views.connection import TeamConnection
from panepal.window.app import show_window
from tests.support.channel import Channel
from tests.support.screen import PREFIX, UserScreen, click_at
from tests.support.waiting import until

NO_REAL_HARNESS = {"PATH": "/usr/bin:/bin"}

# A closing team waits out one step of its theme watcher.
themes._WATCH_STEP_MS = 20


class TeamUnderTest(Team):
    @property
    def channel(self):
        return Channel(self.address.home, self.address.channel)


def make_team(home, project, record=None, **flags):
    record = record or TeamRecord(str(project), flags=flags)
    mail = LocalConnection(home, "shop", HOST)
    return TeamUnderTest(TeamAddress(home, "shop"), mail, HarnessCatalog(home), record)


async def start_agents(team, *agents, **options):
    """Each agent is `NAME=HARNESS`. Returns once each has drawn its first screen."""
    specs = [AgentSpec(*reversed(agent.split("="))) for agent in agents]
    for name in await team.agents.start(specs, os.environ, **options):
        await until(lambda n=name: capture(team.agents[n].terminal).strip(), f"{name} to start")


class WindowClient(asyncio.Protocol):
    """The relay's end of a window's socket."""

    def __init__(self, size):
        self.screen = UserScreen(*size)
        self.controls = []
        self._reader = FrameReader()

    @classmethod
    async def attach(cls, team, size=(140, 40), solo=None, environ=None):
        loop, (ours, hosts) = asyncio.get_running_loop(), socket.socketpair()
        _, link = await loop.connect_accepted_socket(
            lambda: ClientConnection(lambda _: None), hosts
        )
        transport, client = await loop.connect_accepted_socket(lambda: cls(size), ours)
        terminal = {"size": size, "solo": solo, "environ": {**os.environ, **(environ or {})}}
        client.transport, client.link = transport, link
        client._sockets = (ours, hosts)
        client.screen.receive(b"\x1b[?7l")
        client.session = asyncio.create_task(
            show_window(TeamConnection(team, PERSON), link, terminal)
        )
        await until(lambda: client.screen.text.strip() or client.session.done(), "the first frame")
        if not client.session.done():
            client._app = weakref.ref(team.listeners[-1]._services.error_boundary.__self__)
        return client

    @property
    def app(self):
        return self._app()

    def data_received(self, data):
        for content in self._reader.feed(data):
            if isinstance(content, bytes):
                self.screen.receive(content)
            elif "typing_in" not in content:  # That only matters once the host has gone.
                self.controls.append(content)

    def type(self, keys):
        self.transport.write(frame(keys.encode()))

    def command(self, key):
        self.type(PREFIX + key)

    def tell(self, message):
        self.transport.write(frame(message))

    async def click(self, text):
        self.type(click_at(*await self.place_of(text)))

    async def place_of(self, text):
        """Textual can take several frames over one change, and text moves between them."""
        return await self.until(lambda: self.is_at_rest and self.screen.place_of(text), repr(text))

    @property
    def is_at_rest(self):
        """Whether all input has been handled, and all that it changed is on the user's screen."""
        app = self.app
        screen = app.screen
        unread, _, _ = select.select(self._sockets, [], [], 0)
        has_messages = any(one.message_queue_size for one in (app, screen, *screen.query("*")))
        will_draw = screen._layout_required or screen._dirty_widgets or screen._callbacks
        return app.router.idle and not (has_messages or will_draw or app._socket._frame or unread)

    async def from_menu(self, label):
        await self.click("ctrl+] menu")
        await self.sees("After ctrl+]")
        await self.click(label)

    async def sees(self, *texts):
        await self.until(lambda: all(one in self.screen.text for one in texts), texts)

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen.text, f"{text!r} to go")

    async def until(self, condition, what):
        def check():
            if self.session.done():
                self.session.result()
            return condition()

        return await until(check, lambda: f"{what}:\n{self.screen.text}", timeout=30)

    async def close(self):
        self.transport.close()
        await asyncio.wait([self.session])
        self.link.close()


async def run_action(window, action, way="key"):
    key, label = ACTIONS[action]
    if way == "key":
        window.command(" " if key == "space" else key)
    elif way == "mouse":
        await window.from_menu(f"{key} {label}")
    else:
        window.command(f"p\x1b[200~{label}\x1b[201~\r")
