import resource
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from panepal.errors import StorageError
from panepal.mail.store.layout import Layout
from tests.support.channel import Channel

NAMES = ("ada", "bob", "cy")


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path / "home", "c")


@pytest.fixture
def channel(layout):
    channel = Channel(layout.home, "c")
    for name in NAMES:
        channel.join(name)
    channel.send("human", "For all")
    return channel


def states(channel):
    return channel.page(limit=1)[0].states


def read(channel, name):
    channel.mark_read(name, [each.id for each in channel.take(name).messages])


@contextmanager
def files_no_larger_than(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_batch_sees_its_own_work_and_stores_it_at_its_end(channel, layout):
    before = layout.journal.read_bytes()
    with channel.batch():
        read(channel, "ada")
        assert channel.take("bob").messages
        assert not channel.take("bob").messages
        assert not channel.unread("ada").messages
        assert layout.journal.read_bytes() == before
    stored = states(channel)
    assert (stored["ada"], stored["cy"]) == ("read", "queued")
    layout.index.unlink()
    assert states(channel) == stored
    assert not channel.take("bob").messages


def test_a_batch_that_cannot_be_written_leaves_the_mail_unread(channel, layout):
    before = layout.journal.read_bytes()
    with pytest.raises(StorageError), files_no_larger_than(len(before) + 10), channel.batch():
        for name in NAMES:
            read(channel, name)
    assert layout.journal.read_bytes() == before
    assert all(channel.take(name).messages for name in NAMES)


def test_damage_to_the_index_in_a_batch_loses_none_of_its_work(channel, layout):
    with closing(sqlite3.connect(layout.index)) as db:
        db.execute(
            "CREATE TRIGGER damage AFTER UPDATE ON deliveries WHEN new.name = 'bob'"
            " BEGIN SELECT raise(ABORT, 'damaged'); END"
        )
    with channel.batch():
        for name in NAMES:
            read(channel, name)
    assert states(channel) == dict.fromkeys(NAMES, "read")
    assert layout.journal.read_text().count('"op":"take"') == len(NAMES)
