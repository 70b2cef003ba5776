from panepal.keeper.backlog import Backlog
from panepal.terminal import Terminal, capture


def test_a_long_backlog_leaves_the_screen_and_the_modes_that_the_whole_would():
    lines = b"".join(b"\x1b[32mline %d\x1b[m\r\n" % number for number in range(80_000))
    modes = b"\x1b[?2004h\x1b[?1000h\x1b[>1u\x1b]7501;state=idle\x1b\\\x1b[?1000l\x1b]0;title\a"
    output = b"\x1b]0;first\a" + modes + lines
    backlog = Backlog()
    for start in range(0, len(output), 4095):
        backlog.add(output[start : start + 4095])
    whole, kept = Terminal(40, 5), Terminal(40, 5)
    whole.feed(output[:1000] + output[-1000:])
    kept.feed(backlog.content())
    assert backlog.has_gap and len(backlog.content()) < len(output)
    seen = [(capture(one), one.modes, one.title, dict(one.report)) for one in (whole, kept)]
    assert seen[0] == seen[1]
