"""Runs a project's check command, and ends all that it has started."""

import asyncio
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from panepal.harness import shared_services
from panepal.host.ipc.address import TeamAddress
from panepal.host.pty.processes import end_processes
from panepal.pane_mark import PANE_MARK, PaneOwner, new_mark
from panepal.paths import cannot_write

_LONGEST_SECONDS = 3600
_BYTES_KEPT = 4000
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


def new_check_mark(address: TeamAddress, agent: str | None) -> str:
    """A check runs the agent's code, so it has the agent's rights, and not the person's."""
    return new_mark(PaneOwner("agent", address.channel, agent or "check"))


async def run_check(
    command: str, folder: Path, address: TeamAddress, mark: str, environ: Mapping[str, str]
) -> tuple[bool, str]:
    """Returns whether it passed, and the end of its output."""
    env = {**environ, PANE_MARK: mark, "PANEPAL_HOME": str(address.home), "PWD": str(folder)}
    try:
        with tempfile.TemporaryFile() as output:
            process = await asyncio.create_subprocess_shell(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=env,
                start_new_session=True,
            )
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _LONGEST_SECONDS)
                status = process.returncode
            finally:
                await asyncio.to_thread(lambda: end_processes(mark, shared_services(address.home)))
            output.seek(max(os.fstat(output.fileno()).st_size - _BYTES_KEPT, 0))
            text = _COLOURS.sub("", output.read().decode(errors="replace")).strip()
    except OSError as error:
        raise cannot_write(folder, error) from error
    return status == 0, text if status is not None else f"{text}\n(It was ended after an hour.)"
