"""No acknowledged message is lost."""

import random
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from panepal.errors import PanepalError
from panepal.mail.service import sending
from panepal.mail.store import loop_guard
from tests.mail.talk import drop_index, kill, output_of, read, script, shown, unread
from tests.support.command import PANEPAL


def test_eight_writers_and_two_readers_get_each_message_once_and_in_order(channel, tmp_path):
    reading = """
        import time
        with open(args[1], "w") as log:
            while True:
                is_last = os.path.exists(args[2])
                batch = channel.take(args[0]).messages
                log.writelines(message.body + "\\n" for message in batch)
                channel.mark_read(args[0], [message.id for message in batch])
                if is_last:
                    break
                time.sleep(0.02)
    """
    writing = """
        for number in range(40):
            channel.send("human", f"{args[0]} {number}")
    """
    done = tmp_path / "done"
    readers = [script(reading, name, tmp_path / name, done) for name in ("ada", "bob")]
    try:
        for writer in [script(writing, number) for number in range(8)]:
            output_of(writer)
    finally:
        done.touch()
    for name, reader in zip(("ada", "bob"), readers, strict=True):
        output_of(reader)
        got = {str(writer): [] for writer in range(8)}
        for line in (tmp_path / name).read_text().splitlines():
            got[line.split()[0]].append(int(line.split()[1]))
        assert list(got.values()) == [list(range(40))] * 8


def kill_at_random(code, rounds):
    chance, lines = random.Random(1), []
    for round in range(rounds):
        process = script(code, round)
        assert process.stdout.readline() == "ready\n"
        if round == 0:  # On a slow machine, every round could end before its first line.
            lines.append(process.stdout.readline().removesuffix("\n"))
        time.sleep(chance.uniform(0, 0.04))
        lines += kill(process)
    return lines


def test_killing_a_writer_at_random_loses_nothing_that_it_acknowledged(channel, home):
    code = """
        print("ready")
        for number in range(10**6):
            print(channel.send("ada", f"{args[0]} {number}").message.body)
    """
    acknowledged = kill_at_random(code, 10)
    got = unread(channel, "bob")
    assert acknowledged
    assert [body for body in got if body in set(acknowledged)] == acknowledged
    assert len(set(got)) == len(got) == len(list((home / "channels" / "c").glob("*.json")))
    drop_index(home)
    assert unread(channel, "bob") == got


def test_killing_a_reader_at_random_loses_nothing_that_it_had_not_shown(channel):
    sent = [channel.send("ada", str(number), to="bob").message.body for number in range(300)]
    code = """
        print("ready")
        while batch := channel.take("bob", limit=1).messages:
            print(batch[0].body)
            channel.mark_read("bob", [batch[0].id])
    """
    got = Counter(kill_at_random(code, 8) + read(channel, "bob"))
    assert list(got) == sent
    assert got.total() <= len(sent) + 8


@pytest.mark.parametrize("room", [0, 300, 5000, 150_000, 400_000])
def test_a_send_with_no_room_left_fails_in_one_line_or_is_whole(channel, room):
    channel.send("ada", "before")
    writer = script(
        """
        import resource
        from panepal.errors import PanepalError
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(args[0]), -1))
        try:
            for number in range(10**4):
                print(channel.send("ada", f"message {number}").message.body)
        except PanepalError as error:
            print(error)
        """,
        room,
    )
    *acknowledged, refusal = output_of(writer)
    assert "some space" in refusal
    channel.send("ada", "after")
    assert unread(channel, "bob") == ["before", *acknowledged, "after"]


FULL_DISK = """
mount -t tmpfs -o size=1m none "$PANEPAL_HOME" || exit 77
export PANEPAL_CHANNEL=c
"$0" send --to bob --force before >/dev/null
cat /dev/zero >"$PANEPAL_HOME/filler" 2>/dev/null
"$0" send --to bob refused; echo "status $?"
rm "$PANEPAL_HOME/filler"
"$0" send --to bob --force after >/dev/null
"$0" read --as bob
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_a_full_disk_refuses_clearly_and_keeps_what_it_has(home):
    home.mkdir()
    command = ["sh", "-c", 'unshare -rm true || exit 77; exec unshare -rm sh -c "$0" "$1"']
    result = subprocess.run([*command, FULL_DISK, PANEPAL], capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip("this user cannot mount a small file system")
    (refusal,) = result.stderr.splitlines()
    assert "some space" in refusal
    lines = [line for line in result.stdout.splitlines() if line.startswith(("│", "status"))]
    assert lines == ["status 1", "│ before", "│ after"]


def test_a_clock_set_back_hides_and_reorders_nothing(channel, home, monkeypatch):
    class SetBack(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2001, 1, 1, tzinfo=UTC)

    channel.send("ada", "first")
    read(channel, "bob")
    monkeypatch.setattr(sending, "datetime", SetBack)
    monkeypatch.setattr(time, "time", lambda: 978307200.0)
    channel.join("dee")
    assert channel.send("ada", "second").message.timestamp.year == 2001
    drop_index(home)
    assert unread(channel, "bob") == unread(channel, "dee") == ["second"]
    assert shown(channel) == ["first", "second"]


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "garbage": lambda path: path.write_bytes(random.Random(1).randbytes(path.stat().st_size)),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:10_000]),
    "zeroed": lambda path: path.write_bytes(
        path.read_bytes()[:8192].ljust(path.stat().st_size, b"\0")
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_deleted_or_corrupt_index_loses_nothing(home, damage):
    code = """
        channel.join("bob")
        channel.mark_read("bob", [channel.send("ada", "read").message.id])
        channel.send("ada", "unread")
    """
    output_of(script(code))
    DAMAGE[damage](home / "index" / "c.v4.sqlite")
    code = """
        print(*(message.body for message in channel.unread("bob").messages))
        print(*(entry.message.body for entry in channel.page(limit=9, query="read")))
    """
    assert output_of(script(code)) == ["unread", "read"]


@pytest.mark.parametrize("pattern", ["*", "*.sqlite", "*-wal", "*-shm"])
def test_the_index_can_be_deleted_under_running_processes(channel, home, pattern):
    channel.send("ada", "one")
    for path in (home / "index").glob(pattern):
        path.unlink()
    output_of(script("channel.send('ada', 'two'); channel.take('cy')"))
    channel.send("ada", "three")
    assert unread(channel, "bob") == ["one", "two", "three"]
    assert output_of(script("print(len(channel.unread('bob').messages))")) == ["3"]


def test_damage_in_the_journal_hides_no_mail(channel, home):
    journal = home / "receipts" / "c.jsonl"
    channel.send("ada", "one")
    lines = journal.read_bytes().splitlines(keepends=True)
    odd = b'{"v":1,"op":"take","ids":5}\n{"v":1,"op":"novel"}\n\0\0\n{"v":1,"op":"re'
    journal.write_bytes(b"".join(lines[:-1]) + odd)
    drop_index(home)
    channel.send("ada", "two")
    drop_index(home)
    assert unread(channel, "bob") == ["one", "two"]


def test_an_index_that_outlived_the_end_of_the_journal_is_made_again(channel, home):
    journal = home / "receipts" / "c.jsonl"
    before = journal.read_bytes()
    channel.send("ada", "one")
    journal.write_bytes(before)
    assert unread(channel, "bob") == ["one"]


def test_a_journal_from_a_newer_release_is_not_misread(channel, home):
    with (home / "receipts" / "c.jsonl").open("a") as journal:
        journal.write('{"v":4,"op":"read"}\n')
    with pytest.raises(PanepalError, match="Upgrade"):
        channel.unread("bob")


def test_an_error_in_the_middle_of_an_event_commits_none_of_it(channel, home, monkeypatch):
    channel.send("ada", "one")
    drop_index(home)
    with monkeypatch.context() as broken, pytest.raises(KeyError):
        broken.setattr(loop_guard, "count", lambda *_: {}["a bug"])
        channel.unread("bob")
    assert unread(channel, "bob") == shown(channel, query="one") == ["one"]
