import marshal
import random

import pytest

from panepal.terminal import Terminal, capture

PARTS = [
    *("text ", "漢字", "e\u0301", "\r\n" * 40, "long " * 50, "\t", "\x1bH", "\x1b7", "\x1b8"),
    *("\x1b[1;31m", "\x1b[44m\x1b[K", "\x1b[m", "\x1b[2;5r", "\x1b[r", "\x1b[3;7H", "\x1b[6n"),
    *("\x1b[?1049h", "\x1b[?1049l", "\x1b[?2004h", "\x1b[?1002h", "\x1b[4h", "\x1b[4l"),
    *("\x1b(0", "\x1b(B", "\x1b[>1u", "\x1b[<u", "\x1b[>4;2m", "\x1b[5 q", "\x1b[22t", "\x1b[23t"),
    *("\x1b]2;title\a", "\x1b]8;;https://example.org\a", "\x1b]8;;\a", "\x1b]7501;state=idle\a"),
]


def all_of(terminal):
    text = capture(terminal, ansi=True, history=True)
    facts = terminal.modes, terminal.cursor_state, terminal.title, dict(terminal.report or {})
    return text, facts, terminal.top, terminal.take_replies()


@pytest.mark.parametrize("seed", range(20))
def test_a_terminal_that_is_saved_at_any_byte_goes_on_as_the_original_does(seed):
    chance = random.Random(seed)
    output = "".join(chance.choices(PARTS, k=3000)).encode()
    cut = chance.randrange(len(output))
    original = Terminal(30, 8)
    original.feed(output[:cut])
    original.resize(24, 9)
    original.take_replies()
    restored = Terminal(80, 24)
    assert restored.restore(marshal.loads(marshal.dumps(original.save())))
    for terminal in (original, restored):
        terminal.feed(output[cut:])
    assert all_of(restored) == all_of(original)


def test_the_state_of_a_later_release_is_refused():
    assert not Terminal(80, 24).restore({"version": 2})
