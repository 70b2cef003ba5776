"""A repaint that is drawn over many turns of the loop, as the terminal sees it."""

import asyncio
import itertools
from contextlib import asynccontextmanager

import pytest
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Static

from panepal.terminal import Terminal, capture
from panepal.window.driver import SocketDriver
from panepal.window.textual_internals import banded_screen
from panepal.window.textual_internals.hosting import HostedApp

SIZE = Size(20, 24)


class Relay:
    stalled = False

    def __init__(self):
        self.terminal, self.frames = Terminal(*SIZE), []

    def send(self, data):
        self.terminal.feed(data)
        self.frames.append(capture(self.terminal).split())

    def listen(self, *_):
        pass


class Rows(Static):
    """Fills its rows with one word, and notes each row that it is asked for."""

    def __init__(self, word, id):
        super().__init__(id=id)
        self.word, self.asked = word, []

    def render_line(self, y):
        self.asked.append(y)
        return Strip.from_lines(self.app.console.render_lines(self.word))[0]

    def say(self, word):
        self.word, self.asked = word, []
        self.refresh()


class Sample(HostedApp):
    CSS = """
    Screen { layers: back front; }
    #back { layer: back; height: 24; }
    #front { layer: front; height: 4; offset-y: 16; }
    """

    def __init__(self):
        super().__init__()
        self.relay, self.back, self.front = Relay(), Rows("old", "back"), Rows("front", "front")
        self.use_terminal(SocketDriver(self, self.relay, SIZE, True, str), monochrome=False)

    def get_default_screen(self):
        return banded_screen.BandedScreen()

    def compose(self):
        yield from (self.back, self.front)

    async def shows(self, words):
        await until(lambda: self.relay.frames[-1:] == [words])

    async def begin_repaint(self, word):
        """Returns in the turn of the loop after the first band."""
        self.relay.frames.clear()
        self.back.say(word)
        await until(lambda: self.back.asked)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0)


def screenful(word):
    return [word] * 16 + ["front"] * 4 + [word] * 4


@asynccontextmanager
async def running():
    app = Sample()
    task = asyncio.create_task(app.run_async(size=SIZE))
    try:
        await app.shows(screenful("old"))
        with app.error_boundary():
            yield app
    finally:
        app.exit()
        await task
    if app.failure:
        raise app.failure


@pytest.fixture(autouse=True)
def one_band_at_a_time(monkeypatch):
    monkeypatch.setattr(banded_screen, "_SLICE_SECONDS", 0)


async def test_other_work_runs_during_a_repaint_which_arrives_whole_and_skips_covered_rows():
    async with running() as app:
        await app.begin_repaint("new")
        assert len(app.back.asked) < 20
        await app.shows(screenful("new"))
        assert all(frame in (screenful("old"), screenful("new")) for frame in app.relay.frames)
        assert not set(app.back.asked) & set(range(16, 20))


async def test_a_change_during_a_repaint_never_shows_half():
    async with running() as app:
        await app.begin_repaint("new")
        app.back.say("newer")
        await app.shows(screenful("newer"))
        assert all(frame == screenful("newer") for frame in app.relay.frames)


async def test_a_widget_that_never_stops_changing_is_still_shown_and_whole():
    async with running() as app:
        await app.begin_repaint("new")
        numbers = itertools.count()
        await until(lambda: app.relay.frames or app.back.say(f"n{next(numbers)}"))
        (frame,) = app.relay.frames
        assert frame == screenful(frame[0])


async def test_a_widget_may_go_during_a_repaint():
    async with running() as app:
        await app.begin_repaint("new")
        await app.front.remove()
        await app.shows(["new"] * 24)


async def test_a_repaint_that_a_dialog_cuts_short_is_made_up_for():
    async with running() as app:
        await app.begin_repaint("new")
        await app.push_screen(ModalScreen())
        await app.pop_screen()
        await app.shows(screenful("new"))


async def test_a_repaint_that_would_end_in_a_batch_of_updates_arrives_after_it():
    async with running() as app:
        await app.begin_repaint("new")
        with app.batch_update():
            for _ in range(100):
                await asyncio.sleep(0)
        await app.shows(screenful("new"))


async def test_a_repaint_waits_for_a_layout_that_has_become_due():
    async with running() as app:
        await app.begin_repaint("new")
        app.front.styles.height = 2
        await until(lambda: app.relay.frames)
        assert app.relay.frames[0] == ["new"] * 16 + ["front"] * 2 + ["new"] * 6
