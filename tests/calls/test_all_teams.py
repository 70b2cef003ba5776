"""Following every team of a home, through real hosts."""

import asyncio
import os
import signal

import pytest

from panepal.ipc.address import TeamAddress
from panepal.team.operations import window_state
from panepal.views.all_teams import TeamWatch, read_teams
from tests.support.command import panepal
from tests.support.teams import shows, status
from tests.support.waiting import until


@pytest.fixture
async def watch(home, start):
    watch = TeamWatch(home, lambda: None)
    watch.open()
    await watch.loaded()
    yield watch
    watch.close()


async def start_team(channel, name):
    await asyncio.to_thread(panepal, f"{name}=agent", "--detach", "--channel", channel)
    await asyncio.to_thread(shows, name, ">", "--channel", channel)


def kinds(watch):
    return [(channel, need.kind) for channel, need in watch.needs]


async def test_the_queue_follows_teams_as_they_start_need_the_person_and_stop(home, probes, watch):
    await start_team("shop", "ada")
    await start_team("blog", "bob")
    await until(lambda: list(watch.teams) == ["blog", "shop"], "both teams")
    panepal("send", "--channel", "blog", "--as", "bob", "--to", "human", "Which title?")
    probes.report("ada", "blocked")
    await until(lambda: kinds(watch) == [("shop", "dialog"), ("blog", "message")], watch.needs)
    assert watch.teams["shop"].agents["ada"].status == "dialog"

    for channel, need in watch.needs:
        await window_state.dismiss.ask_async(TeamAddress(home, channel), 30, need.key)
    await until(lambda: not watch.needs, "an empty queue")
    probes.report("ada", "working")
    await until(lambda: watch.teams["shop"].agents["ada"].status == "busy", "ada to work")
    probes.report("ada", "blocked")
    await until(lambda: kinds(watch) == [("shop", "dialog")], "the next dialog")

    await asyncio.to_thread(panepal, "stop", "shop")
    await until(lambda: list(watch.teams) == ["blog"], "shop to go")
    await asyncio.to_thread(panepal, "resume", "shop", "--detach")
    await until(lambda: "shop" in watch.teams, "shop to return")


async def test_a_frozen_host_is_named_and_stalls_no_other(home, probes, watch):
    await start_team("shop", "ada")
    await start_team("blog", "bob")
    pid = status("blog")["host_pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        watch.check_hosts()
        probes.report("ada", "blocked")
        await until(lambda: kinds(watch) == [("shop", "dialog")], "the other team's need")
        await until(lambda: watch.teams["blog"].trouble, "the trouble")
        blog, shop = await read_teams(home)
        assert "does not answer" in blog.trouble
        assert [need.kind for need in shop.needs] == ["dialog"]
    finally:
        os.kill(pid, signal.SIGCONT)
    await until(lambda: not watch.teams["blog"].trouble, "the host to answer again")
