"""Looking needs neither the lock nor a home that can be written, and a send needs no index."""

import json
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from panepal import locks
from panepal.errors import NotFound, PanepalError
from panepal.mail.model.types import UnreadFollowUp
from panepal.mail.operations import events
from panepal.mail.store import channels, ledger
from panepal.mail.store.channels import Store
from tests.mail import letterbox
from tests.mail.talk import drop_index, entry, kill, output_of, read, script, shown, unread
from tests.support.channel import Channel
from tests.support.command import PANEPAL, panepal
from tests.support.waiting import wait_for


@pytest.fixture
def stopped_sender(channel):
    """A sender that is stopped with the lock held, between its journal line and its file."""
    channel.send("ada", "before")
    sender = script("""
        rename = os.rename
        os.rename = lambda *paths: (os.kill(os.getpid(), signal.SIGSTOP), rename(*paths))
        import signal
        channel.send("ada", "stuck")
    """)
    wait_for(lambda: psutil.Process(sender.pid).status() == psutil.STATUS_STOPPED, "the stop")
    yield sender
    if sender.returncode is None:
        kill(sender)


def test_looking_works_while_the_locks_holder_is_stopped(channel, stopped_sender, monkeypatch):
    monkeypatch.setattr(channels, "_READER_WAIT_SECONDS", 0.01)
    assert unread(channel, "bob") == shown(channel) == ["before"]
    assert channel.overview(["bob"]).unread == {"bob": 1}
    assert "before" in panepal("inbox", "--channel", "c", "--as", "bob").stdout
    cursor = events.events(channel.mail).cursor
    stopped_sender.send_signal(signal.SIGCONT)
    output_of(stopped_sender)
    assert [event.type for event in events.events(channel.mail, cursor).events] == ["message"]
    assert unread(channel, "bob") == ["before", "stuck"]


def test_a_write_gives_up_and_names_the_stopped_holder(home, stopped_sender):
    assert locks.WAIT_SECONDS < 10
    named = rf"\(pid {stopped_sender.pid}\), which is stopped"
    with pytest.raises(PanepalError, match=named), Store(home).writing("c", seconds=0.05):
        pass


def test_a_reader_that_finds_the_index_current_takes_no_lock(channel, monkeypatch):
    channel.send("ada", "hello")
    monkeypatch.setattr("panepal.mail.store.folder_scan._LEAST_GAP_SECONDS", 3600)
    monkeypatch.setattr(locks, "holding", lambda *_: pytest.fail("the lock was taken"))
    assert unread(channel, "bob") == shown(channel, query="hello") == ["hello"]
    assert channel.status("bob").unread == channel.count_after(0) == 1


READ_ONLY = """
mount --bind "$PANEPAL_HOME" "$PANEPAL_HOME" || exit 77
mount -o remount,bind,ro "$PANEPAL_HOME" || exit 77
for look in "inbox --as bob" "inbox --as new" tail "search theirs" export list-channels agents; do
    "$0" $look --channel c --json || exit
done
"$0" inbox --json && "$0" send --channel c refused
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
@pytest.mark.parametrize("index", ["in use", "closed", "missing"])
def test_looking_works_on_a_read_only_home_and_a_write_blames_a_sandbox(home, project, index):
    output_of(script("channel.join('bob'); channel.send('ada', 'ours')"))
    if index == "in use":
        Channel(home, "c").send("ada", "elsewhere", to="human")
    elif index == "missing":
        drop_index(home)
    letterbox.write(home, "theirs")
    command = ["sh", "-c", 'unshare -rm true || exit 77; exec unshare -rm sh -c "$0" "$1"']
    result = subprocess.run([*command, READ_ONLY, PANEPAL], capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip("this user cannot mount a file system")
    (refusal,) = result.stderr.splitlines()
    assert "sandbox" in refusal and "PANEPAL_HOME" not in refusal
    bobs, newcomers, *rest = result.stdout.splitlines()
    assert [message["body"] for message in json.loads(bobs)] == ["ours", "theirs"]
    assert json.loads(newcomers) == []
    assert sum('"theirs"' in line for line in rest) == 3


def test_too_many_open_files_are_named_as_the_cause(channel):
    channel.send("ada", "first")
    code = """
        import resource
        from panepal.errors import PanepalError
        for spare in range(6):
            resource.setrlimit(resource.RLIMIT_NOFILE, (3 + spare, int(args[0])))
            try:
                channel.send("ada", "second")
            except PanepalError as error:
                print(error)
    """
    refusals = output_of(script(code, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    assert len(refusals) > 2
    assert all("Too many open files" in one and "ulimit" in one for one in refusals), refusals


class TestSendingWhileTheIndexIsBeingMade:
    @pytest.fixture(autouse=True)
    def indexing_gets_nowhere(self, monkeypatch):
        """Each call indexes one journal line, and a partial index has only the newest message."""
        monkeypatch.setattr(ledger, "_INDEXING_SECONDS", 0)
        monkeypatch.setattr(channels, "_NEWEST", 1)
        self.lose_index = lambda home: (
            drop_index(home),
            monkeypatch.setattr(ledger, "_BYTES_PER_COMMIT", 0),
        )

    @staticmethod
    def fill(channel):
        for number in range(40):
            channel.send("cy", f"filler {number}", to="human")

    @staticmethod
    def is_indexed(home):
        writer = Store(home)._ledgers("c").writer
        return writer.state.seq == len(list(home.glob("channels/c/*.json")))

    def test_it_is_sent_with_its_audience_and_the_pause(self, channel, home):
        self.fill(channel)
        channel.pause("Lunch")
        self.lose_index(home)
        sent = channel.send("ada", "hello")
        assert not self.is_indexed(home)
        assert (sent.addressees, sent.pause.reason) == (("bob", "cy"), "Lunch")
        with pytest.raises(NotFound, match="Did you mean 'bob'"):
            channel.send("ada", "hello", to="bbo")
        channel.unpause()
        assert unread(channel, "bob") == ["hello"]

    def test_an_old_key_and_an_old_follow_up_still_count(self, channel, home):
        asked = channel.send("ada", "red", to="bob", request=True, key="é").message
        read(channel, "bob")
        channel.send("ada", "blue", in_reply_to=asked.id)
        self.fill(channel)
        self.lose_index(home)
        assert channel.send("ada", "red", to="bob", request=True, key="é").duplicate
        with pytest.raises(UnreadFollowUp):
            channel.send("bob", "it is red", in_reply_to=asked.short_id)
        channel.send("bob", "soon", in_reply_to=asked.id, status="progress")
        assert not self.is_indexed(home)
        assert entry(channel, asked.id).request == "progress"

    def test_another_programs_files_stay_before_it(self, channel, home):
        self.fill(channel)
        self.lose_index(home)
        for body in ("one", "two"):
            letterbox.write(home, body)
        channel.send("new", "three", to="lb")
        assert not self.is_indexed(home)
        assert (shown(channel, limit=3), unread(channel, "new")) == (["one", "two", "three"], [])
