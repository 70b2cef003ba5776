import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import panepal
from tests.support.waiting import wait_for


def test_wait_returns_when_mail_comes_and_marks_nothing(home):
    ada, bob = (panepal.open_channel("c", name=name) for name in ("ada", "bob"))
    with ThreadPoolExecutor() as thread:
        waiting = thread.submit(bob.wait, 60)
        wait_for(lambda: os.listdir(home / "bells" / "c"), "the wait")
        sent = ada.send("hello", to="bob")
        assert waiting.result()
    assert bob.inbox() == bob.read() == [sent]
    assert bob.read() == []


async def test_wait_times_out_also_inside_an_event_loop():
    assert panepal.open_channel("c").wait(0.05) is False


def test_every_refusal_is_a_panepal_error():
    with pytest.raises(panepal.PanepalError, match="no agent 'nobody'"):
        panepal.open_channel("c").send("x", to="nobody")


def test_importing_the_package_imports_nothing_else_of_it():
    code = "import panepal, sys; print([name for name in sys.modules if 'panepal.' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
