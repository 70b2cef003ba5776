"""The store, file watching and the MCP server, each tried for real in a scratch folder."""

import asyncio
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import watchfiles
from mcp import Client, StdioServerParameters

from panepal.cli.doctor.finding import Finding, Level, fault_from
from panepal.errors import PanepalError
from panepal.ipc.client import PYTHON
from panepal.mail.operations import mailbox, upkeep
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.index import has_full_text_search
from panepal.mail.store.watch import is_polling_forced
from panepal.paths import cannot_write, make_private_folder

_LOW_SPACE = 100 << 20
_MCP_SECONDS = 60
_WATCH_TRIES = 25


def check(home: Path, channel: Callable[[], str]) -> Iterator[Finding]:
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
    try:
        return tempfile.TemporaryDirectory(prefix=".doctor-", dir=make_private_folder(home))
    except OSError as error:
        raise cannot_write(home, error) from error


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
        return Finding("store", Level.NOTE, f"Other users can look into {home}.", fix)
    return Finding("store", Level.OK, f"{home} takes messages.")


def _check_watching(scratch: Path) -> Finding:
    def slower(cause: str, fix: str) -> Finding:
        detail = f"{cause}, so panepal polls, and other programs' mail shows a little later."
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
        return slower(f"No watch can be set ({error})", fix)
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
        return Finding("MCP", Level.FAULT, detail, "Install panepal again.")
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
