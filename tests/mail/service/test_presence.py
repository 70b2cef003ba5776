import os

import pytest

from panepal.errors import BadInput, NotFound
from panepal.mail.model.types import Conflict
from tests.mail.talk import channel_with, drop_index, kill, script


def present(channel):
    return channel.status("cy").participants


def test_a_second_live_agent_is_refused_until_the_first_dies(channel, home):
    first = script("""
        with channel.present("ada"):
            print("up")
            input()
    """)
    first.stdout.readline()
    assert present(channel) == ("ada",)
    with pytest.raises(Conflict, match=f"already running.*{first.pid}"), channel.present("Ada"):
        pass
    kill(first)
    assert present(channel) == ()
    with channel.present("ada"):
        assert (home / "locks" / "c" / "ada.pid").read_text() == f"{os.getpid()}\n"
    assert not (home / "locks" / "c" / "ada.pid").exists()


def test_a_stale_pid_that_now_belongs_to_another_program_is_not_an_agent(channel, home):
    pid_file = home / "locks" / "c" / "lb.pid"
    pid_file.write_text(f"{os.getpid()}\n")
    assert present(channel) == ("lb",)
    os.utime(pid_file, (0, 0))
    assert present(channel) == ()


def test_profiles_are_kept_changed_and_searched_across_projects(channel, home):
    billing = channel_with(home, "ada", channel="billing")
    billing.join("dee", harness="codex", model="m1", offers=["Tax rules"], charter="Owns invoices")
    billing.join("dee", model="m2", needs=["schemas"], charter="")
    drop_index(home)
    with billing.present("dee"):
        (found,) = channel.agents("tax CODEX")
    assert (found.address, found.present, found.model) == ("billing/dee", True, "m2")
    assert (found.offers, found.needs, found.charter) == (("Tax rules",), ("schemas",), None)
    assert found.last_activity is not None
    assert [channel.whois(name).address for name in ("ada", "dee")] == ["c/ada", "billing/dee"]
    with pytest.raises(NotFound, match="Did you mean 'billing/dee'"):
        channel.whois("biling/dee")
    with pytest.raises(BadInput, match="at most 2000"):
        billing.join("dee", charter="x" * 2001)


def test_many_channels_do_not_use_up_file_descriptors(home):
    before = len(os.listdir("/dev/fd"))
    for number in range(60):
        last = channel_with(home, "ada", channel=f"c{number}")
    assert len(last.agents()) == 60
    assert len(os.listdir("/dev/fd")) < before + 100
