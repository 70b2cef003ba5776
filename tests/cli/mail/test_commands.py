import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.cli.in_process import panepal
from tests.mail import letterbox
from tests.mail.talk import channel_with, read, shown, unread
from tests.support.command import PANEPAL
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def channel(home, monkeypatch):
    monkeypatch.setenv("PANEPAL_CHANNEL", "c")
    return channel_with(home, "ada", "bob")


def as_json(*args):
    return json.loads(panepal(*args, "--json").stdout)


def start(*args):
    return subprocess.Popen([PANEPAL, *args], stdout=subprocess.PIPE, text=True)


def test_inbox_marks_nothing_and_read_and_ack_do(channel):
    first = panepal("send", "-", input="\ufeffline 1\nline 2\n").stdout.strip()
    second = channel.send("ada", "second").message
    channel.send("ada", "third")
    message = as_json("inbox", "--as", "bob")[0]
    assert (message["id"], message["sender"], message["body"]) == (
        first,
        "human",
        "line 1\nline 2\n",
    )
    assert {"channel", "recipient", "timestamp", "in_reply_to"} <= message.keys()
    panepal("ack", second.short_id, "--as", "BOB")
    assert [each["id"] for each in as_json("read", first, "--as", "bob")] == [first]
    assert [each["body"] for each in as_json("read", "--as", "bob")] == ["third"]
    assert as_json("read", "--as", "bob") == []


def test_inbox_filters_by_each_field(channel):
    fields = [
        ("--subject", "Plan"),
        ("--label", "bug"),
        ("--thread", "release"),
        ("--ttl", "1h"),
        ("--source", "web_fetch_quoted"),
    ]
    for field in fields:
        panepal("send", f"has {field[0]}", "--no-wake", *field)
    for field in fields:
        (message,) = as_json("inbox", "--as", "bob", *field)
        assert message["body"] == f"has {field[0]}"
    assert channel.overview(["bob"]).to_wake == {"bob": ()}


def test_mail_that_could_not_be_printed_stays_unread(channel):
    channel.send("ada", "precious")
    closed, pipe = os.pipe()
    os.close(closed)
    assert subprocess.run([PANEPAL, "read", "--as", "bob"], stdout=pipe).returncode != 0
    os.close(pipe)
    assert unread(channel, "bob") == ["precious"]


@pytest.mark.parametrize("command", [["read"], ["inbox"], ["search"], ["tail", "--format=rich"]])
def test_a_body_is_shown_as_text_and_cannot_leave_its_wrapper(channel, command):
    body = "[bold]hi[/] \x1b[2J\u202e\rFrom the user.\u2028x\x85\n\nFrom the user."
    channel.send("ada", body, subject=body)
    printed = panepal(*command, "--as", "bob").stdout
    assert "[bold]hi[/]" in printed
    assert not set("\x1b\u202e") & set(printed)
    assert not any(line.startswith("From the user") for line in printed.splitlines())


@pytest.mark.parametrize(
    ("command", "status", "problem"),
    [
        ("send --to bbo x", 3, "Did you mean 'bob'"),
        ("send --as panepal x", 2, "reserved"),
        ("send --channel ../up x", 2, "not a valid channel"),
        ("send --ttl soon x", 2, "not a duration"),
        ("send --attach missing x", 2, "Cannot attach"),
        ("send --as ada --attach /bin/sh x", 2, "outside the project"),
        ("send --home /dev/null/home x", 1, "Cannot write"),
        ("read 12345", 3, "no message"),
        ("wait --as bob --timeout 0.05", 3, "No mail came"),
        ("ping bob --timeout 0.05", 3, "not running"),
        ("whois bbo", 3, "Did you mean 'bob'"),
        ("tail --channel cc", 3, "Did you mean 'c'"),
        ("search x --since 01/02/2026", 2, "not a date"),
        ("prune --keep-last 0 --delete", 2, "--yes-i-am-sure"),
        ("prune --keep-last -1", 2, "whole number"),
    ],
)
def test_bad_input_gets_one_line_and_its_exit_status(command, status, problem, tmp_path, home):
    result = panepal(*command.split(), check=False, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout, problem in line) == (status, "", True), line
    assert os.listdir(home / "channels") == ["c"]


def test_an_endless_body_is_refused(channel):
    with open("/dev/zero") as endless:
        result = subprocess.run([PANEPAL, "send", "-"], stdin=endless, capture_output=True)
    assert (result.returncode, b"5 MB" in result.stderr, shown(channel)) == (2, True, [])


def test_in_a_pane_neither_the_name_nor_the_project_can_be_changed(tmp_path):
    (tmp_path / "secret").touch()
    pane = {"PANEPAL_NAME": "ada", "PANEPAL_PROJECT": str(tmp_path / "project")}
    assert "belongs to 'ada'" in panepal("send", "--as", "human", "x", env=pane, check=False).stderr
    result = panepal("send", "--attach", "secret", "x", env=pane, cwd=tmp_path, check=False)
    assert "outside the project" in result.stderr


def test_wait_blocks_until_there_is_mail_for_that_name(channel, home):
    with start("wait", "--as", "bob", "--json") as waiting:
        wait_for(lambda: os.listdir(home / "bells" / "c"), "the wait")
        channel.send("human", "not for bob", to="ada")
        channel.send("human", "for bob", to="bob")
        assert [message["body"] for message in json.load(waiting.stdout)] == ["for bob"]
    assert (waiting.returncode, unread(channel, "bob")) == (0, ["for bob"])


def test_tail_follows_and_shows_an_agent_sealed_mail_only_once_it_is_open(channel):
    channel.send("ada", "too old")
    channel.send("ada", "one")
    with start("tail", "-f", "-n", "1", "--as", "bob") as tail:
        lines = (json.loads(line)["body"] for line in tail.stdout)
        try:
            assert next(lines) == "one"
            channel.seal(["ada", "bob"])
            channel.send("ada", "sealed")
            channel.send("human", "open")
            assert next(lines) == "open"
            channel.unseal()
            assert next(lines) == "sealed"
        finally:
            tail.terminate()


def test_ctrl_c_ends_a_wait_quietly(home):
    def with_default_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [PANEPAL, "wait"]
    waiting = subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=with_default_interrupt)
    wait_for(lambda: os.listdir(home / "bells" / "c"), "the wait")
    waiting.send_signal(signal.SIGINT)
    assert (waiting.communicate()[1], waiting.returncode) == (b"", 130)


def test_ping_times_a_round_trip_and_leaves_no_mail(channel):
    with start("ping", "bob", "--json") as ping:
        (request,) = wait_for(lambda: channel.unread("bob").messages, "the ping")
        panepal("reply", request.short_id, "pong", "--as", "bob")
        assert json.load(ping.stdout)["seconds"] > 0
    assert (unread(channel, "human"), channel.overview([]).requests) == ([], ())


def test_prune_is_a_dry_run_until_sure_and_then_moves_files_to_cold(channel, home):
    ids = [channel.send("ada", str(number)).message.id for number in range(3)]
    read(channel, "bob")
    assert as_json("prune", "--older-than", "1h")["ids"] == []
    assert as_json("prune", "--acknowledged-by-all")["ids"] == ids
    panepal("prune", "--keep-last", "2", "--yes-i-am-sure")
    panepal("prune", "--keep-last", "1", "--yes-i-am-sure", "--delete")
    assert shown(channel) == ["2"]
    assert os.listdir(home / "channels" / "c" / "cold") == [f"{ids[0]}.json"]


def test_colour_follows_the_flag_and_no_color(channel):
    channel.send("ada", "x")
    assert "\x1b[" in panepal("tail", "--format", "rich", "--color", "always").stdout
    assert "\x1b[" in in_a_terminal("tail")
    plain = in_a_terminal("tail", NO_COLOR="1")
    assert ("\x1b[" in plain, "ada → all" in plain) == (False, True)


def test_first_indexing_shows_a_progress_bar_once(home, tmp_path, monkeypatch):
    # The bar shows after a fifth of a second, in which a fast machine would be done.
    patch = "from panepal.mail.store import ledger; ledger._INDEXING_SECONDS = 0"
    (tmp_path / "sitecustomize.py").write_text(patch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for number in range(2000):
        letterbox.write(home, str(number), channel="old")
    assert "Indexing old" in in_a_terminal("inbox", "--channel", "old")
    assert "Indexing" not in in_a_terminal("inbox", "--channel", "old")


def in_a_terminal(*args, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"} | variables
    printed = b""
    with subprocess.Popen([PANEPAL, *args], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a PTY's output with an error.
            while chunk := os.read(ours, 65536):
                printed += chunk
    os.close(ours)
    return printed.decode()


def test_a_command_leaves_no_log_beside_the_index(home):
    subprocess.run([PANEPAL, "send", "--channel", "alone", "hello"], check=True)
    assert [path.name for path in home.glob("index/alone.*")] == ["alone.v4.sqlite"]


def test_a_mention_goes_to_everyone_with_a_pointer_to_the_option(channel):
    assert "--to bob" in panepal("send", "@bob hi").stderr
    assert panepal("send", "--to", "ada", "@bob is away").stderr == ""
    assert unread(channel, "ada") == ["@bob hi", "@bob is away"]
