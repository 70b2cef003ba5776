import os
import subprocess
import sys
from pathlib import Path

PANEPAL = str(Path(sys.executable).with_name("panepal"))


def panepal(*args, input="", env=None, cwd=None, check=True):
    """Run the installed command. `env` is added to the test's environment."""
    result = subprocess.run(
        [PANEPAL, *map(str, args)],
        input=input,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )
    if check:
        assert result.returncode == 0, f"panepal {args} failed: {result.stderr}"
    return result
