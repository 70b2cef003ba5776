import base64

import pytest

from panepal.terminal import Bell, Copy, Notify
from tests.terminal.feeding import fed


def test_a_title_can_be_saved_and_restored():
    terminal = fed("\x1b]0;◇ Ready; set\a\x1b[22t\x1b]2;vim\x1b\\")
    assert terminal.title == "vim"
    terminal.feed(b"\x1b[23t")
    assert terminal.title == "◇ Ready; set"


def test_a_title_is_one_short_line_that_cannot_act_on_a_terminal():
    title = fed("\x1b]2;a\nb\x9b\u202e" + "c" * 5000 + "\a").title
    assert title.isprintable()
    assert len(title) == 1024


def test_a_large_copy_arrives_whole_across_reads():
    text = "größe\n" * 100_000
    output = b"\x1b]52;c;" + base64.b64encode(text.encode()) + b"\a"
    terminal = fed("")
    for at in range(0, len(output), 4096):
        terminal.feed(output[at : at + 4096])
    assert terminal.take_events() == [Copy(text)]


@pytest.mark.parametrize("request_", ["c;?", ";?", "?", "c;", "c;not base64!", "c;é"])
def test_the_clipboard_is_neither_read_nor_cleared(request_):
    terminal = fed(f"\x1b]52;{request_}\a")
    assert (terminal.take_events(), terminal.take_replies()) == ([], b"")


@pytest.mark.parametrize(
    ("output", "events"),
    [
        ("\a\a\a", [Bell()]),
        ("\x1b]52;c;aGk\a\a", [Copy("hi"), Bell()]),
        ("\x1b]9;3 tests failed\a", [Notify("3 tests failed")]),
        ("\x1b]9;4;1;50\a", []),
        ("\x1b]777;notify;Build;done\a", [Notify("Build: done")]),
        ("\x1b]99;i=1:p=body:e=1;ZG9uZQ==\a", [Notify("done")]),
        ("\x1b]99;i=1:p=?;\a", []),
    ],
)
def test_events_are_taken_once_and_in_order(output, events):
    terminal = fed(output)
    assert terminal.take_events() == events
    assert terminal.take_events() == []


def test_the_last_state_report_is_kept():
    terminal = fed("\x1b]7501;?\x1b\\")
    assert terminal.report is None
    terminal.feed(b"\x1b]7501;state=idle:x=1\a\x1b]7501;app=a:state=blocked:msg=aGk=\x1b\\")
    assert terminal.report == {"app": "a", "state": "blocked", "msg": "aGk="}


def test_a_link_outlasts_a_style_reset_and_ends_when_closed():
    runs = fed("\x1b]8;id=1;https://example.com/?a;b\a\x1b[1ma\x1b[mb\x1b]8;;\ac").runs(0)
    assert [run.style.link for run in runs] == ["https://example.com/?a;b"] * 2 + [None]


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("file:///a b/é\n\x9c", "file:///a%20b/%C3%A9%0A%C2%9C"),
        ("JavaScript:alert(1)", None),
        ("no scheme", None),
        ("https://" + "a" * 3000, None),
    ],
    ids=["odd characters", "script", "no scheme", "too long"],
)
def test_a_link_is_made_safe_or_left_out(url, kept):
    assert fed(f"\x1b]8;;{url}\ax").runs(0)[0].style.link == kept


def test_a_forgotten_link_never_points_somewhere_else():
    links = (f"\x1b]8;;https://example.com/{n}/{'a' * 2000}\a{n}\r\n" for n in range(600))
    terminal = fed("".join(links))
    assert terminal.runs(0)[0].style.link is None
    assert terminal.runs(599)[0].style.link.startswith("https://example.com/599/")
