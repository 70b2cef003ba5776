"""A view that is not a pane can fill the stage."""

import pytest
from textual.content import Content

from panepal.window.panes.stage import StageView
from tests.support.screen import PREFIX, drag

ESCAPE, LEFT, RIGHT = "\x1b[27u", "\x1b[D", "\x1b[C"


class Notepad(StageView):
    text = ""

    def render(self):
        return Content(f"{self.size.width}x{self.size.height} notes: {self.text}.")

    def on_key(self, event):
        if event.is_printable:
            self.text += event.character
            self.refresh()


@pytest.fixture
async def covered(window, team):
    """The window, with a `Notepad` in place of its panes."""
    await window.until(lambda: team.agents["ada"].terminal.cols == 48, "the panes' sizes")
    app = window.app
    app.call_later(lambda: app.actions.navigation.open_view(Notepad()))
    await window.sees("101x39 notes: .")
    return window


@pytest.mark.parametrize("closing", [ESCAPE, PREFIX + "1"], ids=["escape", "a pane's number"])
async def test_it_takes_the_stage_and_the_keys_until_it_is_closed(covered, probes, team, closing):
    sizes = probes.sizes("ada")
    probes.print("ada", "printed meanwhile\a")
    await covered.until(lambda: covered.screen.events, "the bell after the output")
    covered.type(drag((50, 9), (56, 9)) + "abc")
    await covered.sees("notes: abc.")
    assert "meanwhile" not in covered.screen.text
    assert "1 ada" not in covered.screen.text
    covered.type(closing + "for ada")
    await covered.sees("┏━ 1 ada", "2 bob", "printed meanwhile")
    await covered.until(lambda: probes.typed("ada") == b"for ada", "the keys")
    assert "notes:" not in covered.screen.text
    assert probes.sizes("ada") == sizes


async def test_the_prefix_works_and_the_keys_come_back_to_the_view(covered, probes, team):
    covered.type(f"a{PREFIX}mhello\r{ESCAPE}b{PREFIX}?qc{PREFIX}{RIGHT}{PREFIX}{LEFT}d{PREFIX}se")
    await covered.sees("140x39 notes: abcde.")
    (entry,) = await covered.until(lambda: team.channel.page(limit=5), "the message")
    assert entry.message.body == "hello"
    assert probes.typed("ada") + probes.typed("bob") == b""
