import asyncio
import errno
import os
import shutil
import threading
from contextlib import asynccontextmanager

import pytest
import watchfiles

from panepal.mail.store import watch
from panepal.mail.store.queries import unread_mail
from tests.mail import letterbox
from tests.mail.talk import kill, output_of, read, script
from tests.support.waiting import until


@pytest.fixture(params=["events", "no events", "no fifos", "forced polling"])
def system(request, monkeypatch):
    def unavailable(*args, **options):
        raise OSError(errno.ENOSPC, "unavailable")

    monkeypatch.setattr(watch, "_SAFETY_SECONDS", 3600)
    if request.param == "no events":
        monkeypatch.setattr(watchfiles, "watch", unavailable)
    elif request.param == "no fifos":
        monkeypatch.setattr(os, "mkfifo", unavailable)
    elif request.param == "forced polling":
        monkeypatch.setenv("WATCHFILES_FORCE_POLLING", "1")


@asynccontextmanager
async def watching(channel):
    """Gives a list that gets an overview after each change, as a host would take it."""
    stop, seen = asyncio.Event(), []

    async def follow():
        async for _ in channel.changes(stop):
            seen.append(await asyncio.to_thread(channel.overview, ["bob"]))

    task = asyncio.create_task(follow())
    try:
        await until(lambda: seen, "the first yield")
        yield seen
    finally:
        stop.set()
        await task


async def test_mail_receipts_and_pauses_are_all_noticed(system, channel, home):
    async with watching(channel) as seen:
        await asyncio.sleep(1.2)  # Lets the watch go quiet, so that only a change can stir it.
        letterbox.write(home, "theirs")
        await until(lambda: seen[-1].unread["bob"] == 1, "letterbox's file")
        output_of(script("channel.send('ada', 'ours')"))
        await until(lambda: seen[-1].unread["bob"] == 2, "our message")
        read(channel, "bob")
        await until(lambda: seen[-1].unread["bob"] == 0, "the receipt")
        channel.pause("why")
        await until(lambda: seen[-1].pause, "the pause")


async def test_a_watch_does_not_wake_itself_and_leaves_nothing_behind(channel, home):
    channel.send("ada", "before")
    async with watching(channel) as seen:
        await asyncio.sleep(1.2)
        assert len(seen) == 1
    names = ("mail-bell", "mail-files")
    await until(lambda: not any(each.name in names for each in threading.enumerate()), "threads")
    assert os.listdir(home / "bells" / "c") == []


async def test_the_death_of_a_holder_is_noticed_with_nobody_writing(channel):
    channel.send("ada", "work", to="any", request=True)
    async with watching(channel) as seen:
        holder = script("""
            with channel.present("cy"):
                channel.mark_read("cy", [channel.take("cy").messages[0].id])
                print("claimed")
                input()
        """)
        holder.stdout.readline()
        await until(lambda: not seen[-1].to_wake["bob"], "the claim")
        kill(holder)
        await until(lambda: seen[-1].to_wake["bob"], "the work to return")


async def test_listeners_share_one_watch(channel, home):
    async with watching(channel) as first, watching(channel) as second:
        assert len(os.listdir(home / "bells" / "c")) == 1
        channel.send("ada", "both")
        await until(lambda: first[-1].latest == second[-1].latest == 1, "both listeners")


@pytest.mark.parametrize("loss", ["bells", "moved home", "deleted home"])
async def test_a_watch_outlives_the_loss_of_its_folders(channel, home, monkeypatch, loss):
    assert watch._SAFETY_SECONDS < 5
    monkeypatch.setattr(watch, "_SAFETY_SECONDS", 0.2)
    async with watching(channel) as seen:
        if loss == "moved home":
            home.rename(home.with_name("moved"))
        else:
            shutil.rmtree(home / "bells" if loss == "bells" else home, ignore_errors=True)
        output_of(script("channel.send('ada', 'ours', to='bob', force=True)"))
        await until(lambda: seen[-1].unread["bob"] == 1, "our message")
        await until(lambda: os.listdir(home / "bells" / "c"), "a new FIFO")
        letterbox.write(home, "theirs", recipient="bob")
        await until(lambda: seen[-1].unread["bob"] == 2, "letterbox's file")


async def test_an_error_in_the_watch_is_logged_told_and_outlived(channel, monkeypatch, caplog):
    stop, told = asyncio.Event(), []

    async def follow():
        async for trouble in channel.changes(stop):
            told.append(trouble)

    task = asyncio.create_task(follow())
    await until(lambda: told, "the first yield")
    with monkeypatch.context() as broken:
        broken.setattr(watch, "_see", lambda _: 1 / 0)
        await until(lambda: told[-1] == "division by zero", "the error")
    await until(lambda: told[-1] is None, "the recovery")
    assert caplog.text.count("ZeroDivisionError") == 1
    stop.set()
    await task


async def test_a_holder_is_told_when_work_is_no_longer_kept_for_others(channel, monkeypatch):
    with channel.present("bob"), channel.present("cy"):
        for text in "ab":
            channel.send("ada", text, to="any", request=True)
        read(channel, "bob")
        async with watching(channel) as seen:
            assert not seen[-1].to_wake["bob"]
            monkeypatch.setattr(unread_mail, "SHARING_SECONDS", 0)
            await until(lambda: seen[-1].to_wake["bob"], "the second request")
