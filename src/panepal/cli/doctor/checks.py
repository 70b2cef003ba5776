"""The doctor's checks: harnesses and config, mail, teams, and the terminal."""

import asyncio
import locale
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import watchfiles
from mcp import Client, StdioServerParameters

from panepal.cli.doctor import Finding, Level
from panepal.config import Settings, load_settings
from panepal.config.consent import awaiting_consent
from panepal.config.play import load_play, play_files
from panepal.config.themes import load_theme, theme_files
from panepal.errors import NotFound, PanepalError
from panepal.harness import (
    Harness,
    LaunchRequest,
    broken_harness_files,
    last_lacked_tools,
    load_harnesses,
    locate,
    prepare_launch,
)
from panepal.harness.catalog import installed_version
from panepal.ipc.address import TeamAddress, all_addresses
from panepal.ipc.client import connect
from panepal.ipc.installation import PYTHON
from panepal.ipc.live_hosts import live_hosts
from panepal.mail.operations import mailbox, upkeep
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.index import has_full_text_search
from panepal.mail.store.watch import is_polling_forced
from panepal.paths import make_private_folder, writing
from panepal.team.record import load_record
from panepal.views.operations import overview

_PATIENCE_SECONDS = 60


def fault_from(check: str, error: PanepalError) -> Finding:
    """An error's message is its cause, then its fix."""
    cause, stop, fix = str(error).rpartition(". ")
    if not stop:
        return Finding(check, Level.FAULT, fix, "Fix that, then run 'panepal doctor' again.")
    return Finding(check, Level.FAULT, f"{cause}.", fix)


def check_harnesses(home: Path, project: Path) -> Iterator[Finding]:
    settings = Settings()
    try:
        settings = load_settings(home, project)
        load_theme(home, settings.theme)
        yield Finding("config", Level.OK, "The settings are valid.")
    except PanepalError as error:
        yield fault_from("config", error)
    for kind, files, load in (("theme", theme_files, load_theme), ("play", play_files, load_play)):
        for name in files(home):
            try:
                load(home, name)
            except PanepalError as error:
                yield fault_from(kind, error)
    for name, broken in broken_harness_files(home).items():
        yield fault_from(name, broken)
    with ThreadPoolExecutor() as pool:
        harnesses = list(load_harnesses(home).values())
        if not _is_agreed(home, settings):
            harnesses = [
                _never_run(one) if one.path.is_relative_to(home) else one for one in harnesses
            ]
        yield from pool.map(lambda one: _check_harness(one, settings, home, project), harnesses)


def _is_agreed(home: Path, settings: Settings) -> bool:
    """A project's files can name a home, whose harness files need the user's consent."""
    try:
        return home not in awaiting_consent(home, settings)
    except PanepalError:  # One of its files is broken, which has a finding of its own.
        return False


def _never_run(harness: Harness) -> Harness:
    return replace(harness, tested_version=None)


def _check_harness(harness: Harness, settings: Settings, home: Path, project: Path) -> Finding:
    override = settings.override_for(harness)
    if override and override.command:
        # It may come from a project's file, to which the user has not agreed: never run it.
        harness = _never_run(settings.applied_to(harness))
    elif not harness.path.is_relative_to(home) and not locate(harness, os.environ):
        return Finding(harness.name, Level.NOTE, "Not installed.", harness.install_hint)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            request = LaunchRequest(home, "doctor", "doctor", project, Path(scratch), ("panepal",))
            program = prepare_launch(harness, request).argv[0]
    except PanepalError as error:
        return fault_from(harness.name, error)
    if last_lacked_tools(home, harness):
        detail = "It did not load panepal's tools when it last ran in a pane."
        return Finding(harness.name, Level.FAULT, detail, harness.tools_hint)
    if harness.tested_version:
        return _check_version(harness, program)
    woken = "" if harness.wakeable else ", which is never woken"
    return Finding(harness.name, Level.OK, f"{program}{woken}.")


def _check_version(harness: Harness, program: str) -> Finding:
    name = harness.name
    try:
        version = installed_version(harness, program, _PATIENCE_SECONDS) or "An unknown version"
    except PanepalError as error:
        return Finding(name, Level.FAULT, str(error), harness.install_hint)
    if version == harness.tested_version:
        return Finding(name, Level.OK, f"{version} at {program}.")
    return Finding(
        name,
        Level.NOTE,
        f"{version} at {program}; its rules were tested with {harness.tested_version}.",
        f"If its pane shows as unknown, upgrade both, or run 'panepal harness record {name}'.",
    )


_LOW_SPACE = 100 << 20
_MCP_SECONDS = 60
_WATCH_TRIES = 25


def check_mail(home: Path, channel: Callable[[], str]) -> Iterator[Finding]:
    try:
        scratch = _scratch_in(home)
    except PanepalError as error:
        yield fault_from("store", error)
        scratch = tempfile.TemporaryDirectory()
    else:
        yield _check_store(home, Path(scratch.name), channel)
    with scratch:
        yield _check_watching(Path(scratch.name))
        yield _check_mcp(Path(scratch.name))


def _scratch_in(home: Path) -> tempfile.TemporaryDirectory[str]:
    """Inside the home, so that it is on the same file system."""
    with writing(home):
        return tempfile.TemporaryDirectory(prefix=".doctor-", dir=make_private_folder(home))


def _check_store(home: Path, scratch: Path, channel: Callable[[], str]) -> Finding:
    if not has_full_text_search():
        fix = "Install panepal on another Python: uv tool install --managed-python"
        return Finding("store", Level.FAULT, "This Python's SQLite has no FTS5.", fix)
    try:
        mailbox.send(LocalConnection(scratch, "trial"), "A trial.")
        if (own := LocalConnection(home, channel())).exists():
            upkeep.check_writable(own)
    except PanepalError as error:
        return fault_from("store", error)
    if (free := shutil.disk_usage(home).free) < _LOW_SPACE:
        return Finding("store", Level.NOTE, f"Only {free >> 20} MB are free.", "Free some space.")
    if home.stat().st_mode & 0o077:
        fix = f"chmod 700 {shlex.quote(str(home))}"
        return Finding("store", Level.NOTE, f"Other users can read {home}.", fix)
    return Finding("store", Level.OK, f"{home} is writable.")


def _check_watching(scratch: Path) -> Finding:
    def slower(cause: str, fix: str) -> Finding:
        detail = f"{cause}, so panepal polls, and mail from other programs shows up a little later."
        return Finding("file watching", Level.NOTE, detail, fix)

    if is_polling_forced():
        return slower("WATCHFILES_FORCE_POLLING is set", "Unset it.")
    watch = watchfiles.watch(
        scratch, watch_filter=None, rust_timeout=200, yield_on_timeout=True, force_polling=False
    )
    try:
        with closing(watch):
            for attempt, changes in zip(range(_WATCH_TRIES), watch, strict=False):
                if changes:
                    return Finding("file watching", Level.OK, "File events arrive.")
                (scratch / f"trial-{attempt}").touch()
    except (OSError, RuntimeError) as error:
        fix = "Raise fs.inotify.max_user_instances and max_user_watches with sysctl."
        return slower(f"Cannot watch files ({error})", fix)
    return slower("No file events arrive", "Set PANEPAL_HOME to a folder on a local disk.")


def _check_mcp(scratch: Path) -> Finding:
    identity = ("--home", str(scratch), "--channel", "handshake", "--as", "doctor")
    command = (*PYTHON, "panepal", "mcp", *identity)
    try:
        tools = asyncio.run(asyncio.wait_for(_try_server(command), _MCP_SECONDS))
    except Exception as error:  # A broken server can fail in any way, and all have one fix.
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        detail = f"The server does not work: {error or type(error).__name__}"
        return Finding("MCP", Level.FAULT, detail, "Reinstall panepal.")
    return Finding("MCP", Level.OK, f"The server starts, offers {tools} tools and sends mail.")


async def _try_server(command: tuple[str, ...]) -> int:
    server = StdioServerParameters(command=command[0], args=list(command[1:]))
    # Most harnesses speak the older protocol.
    async with Client(server, mode="legacy") as client:
        tools = (await client.list_tools()).tools
        sent = await client.call_tool("send_message", {"body": "A trial."})
    if sent.is_error:
        raise PanepalError(" ".join(getattr(part, "text", "") for part in sent.content))
    return len(tools)


def check_teams(home: Path) -> Iterator[Finding]:
    running = sorted({host.address.channel for host in live_hosts(home)})
    faults = []
    for address in all_addresses(home):
        try:
            load_record(address)
        except PanepalError as error:
            faults.append(fault_from("teams", error))
    for channel in running:
        try:
            with connect(TeamAddress(home, channel)) as client:
                overview.status.ask(client)
        except NotFound:
            continue  # It has stopped meanwhile.
        except PanepalError as error:
            faults.append(fault_from("teams", error))
    detail = f"Running: {', '.join(running)}." if running else "No team is running."
    yield from faults or [Finding("teams", Level.OK, detail)]


_LEAST_COLS = 80
_LEAST_ROWS = 24


def check_terminal(home: Path) -> Iterator[Finding]:
    yield _check_host(home)
    size = _size()
    if size is None:
        fix = "Run this in a terminal to check it. Without one, start teams with --detach."
        yield Finding("terminal", Level.NOTE, "There is no terminal here.", fix)
        return
    fine = Finding("terminal", Level.OK, f"{size.columns}×{size.lines}, UTF-8, true colour.")
    yield from list(_shortcomings(size)) or [fine]


def _check_host(home: Path) -> Finding:
    try:
        folder = TeamAddress(home, "doctor").socket.parent
        for end in os.openpty():
            os.close(end)
    except PanepalError as error:
        return fault_from("host", error)
    except OSError as error:
        fix = "Mount /dev/pts, or close some terminals."
        return Finding("host", Level.FAULT, f"Cannot open a PTY: {error.strerror}.", fix)
    return Finding("host", Level.OK, f"PTYs open, and sockets go in {folder}.")


def _size() -> os.terminal_size | None:
    return next((os.get_terminal_size(fd) for fd in (0, 1, 2) if os.isatty(fd)), None)


def _shortcomings(size: os.terminal_size) -> Iterator[Finding]:
    if os.environ.get("TERM", "dumb") in ("", "dumb", "unknown"):
        fix = "Use an xterm-compatible terminal, with TERM=xterm-256color."
        yield Finding(
            "terminal", Level.FAULT, "TERM names a terminal that cannot draw the window.", fix
        )
    if size.columns < _LEAST_COLS or size.lines < _LEAST_ROWS:
        fix = f"Make it at least {_LEAST_COLS}×{_LEAST_ROWS}."
        yield Finding("terminal", Level.NOTE, f"It is only {size.columns}×{size.lines}.", fix)
    if locale.getencoding().lower().replace("-", "") != "utf8":
        fix = "Set LANG to a UTF-8 locale, such as C.UTF-8, and unset LC_ALL."
        yield Finding("terminal", Level.NOTE, "The locale is not UTF-8.", fix)
    if os.environ.get("COLORTERM") not in ("truecolor", "24bit"):
        fix = "If it has true colour, set COLORTERM=truecolor."
        yield Finding("terminal", Level.NOTE, "It does not report true colour.", fix)
    if "TMUX" in os.environ:
        fix = "In ~/.tmux.conf: set -s extended-keys on, and set -s set-clipboard on."
        yield Finding("terminal", Level.NOTE, "tmux may block Shift+Enter and copying.", fix)
