"""Runs a command inside the test's own process, for tests whose subject is not the process."""

import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from panepal.cli.main import run


def panepal(*args, input="", env=None, cwd=None, check=True):
    """Takes and returns the same as `tests.support.command.panepal`. It is not thread-safe."""
    words = list(map(str, args))
    stdin = io.TextIOWrapper(io.BytesIO(input.encode()))
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", "replace", write_through=True)
    stderr = io.StringIO()
    with (
        patch.dict(os.environ, {name: str(value) for name, value in (env or {}).items()}),
        patch.object(sys, "stdin", stdin),
        chdir(cwd or os.getcwd()),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            status = run(words)
        except SystemExit as exit:
            status = exit.code
    printed = stdout.buffer.getvalue().decode()
    result = subprocess.CompletedProcess(words, status, printed, stderr.getvalue())
    if check:
        assert status == 0, f"panepal {args} failed: {result.stderr}"
    return result
