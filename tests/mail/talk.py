"""Short ways to set up a channel and see what is in it."""

import shutil
import subprocess
import textwrap
from pathlib import Path

from tests.support.channel import Channel
from tests.support.fork_server import SCRIPT_PREFIX


def channel_with(home, *names, channel="c"):
    opened = Channel(home, channel)
    for name in names:
        opened.join(name)
    return opened


def unread(channel, name, **only):
    return [message.body for message in channel.unread(name, **only).messages]


def read(channel, name, **only):
    messages = channel.take(name, **only).messages
    channel.mark_read(name, [message.id for message in messages])
    return [message.body for message in messages]


def shown(channel, limit=100, **options):
    return [entry.message.body for entry in channel.page(limit=limit, **options)]


def entry(channel, id):
    return next(entry for entry in channel.page(limit=1000) if entry.message.id == id)


def drop_index(home):
    shutil.rmtree(home / "index")


def script(code, *args):
    """Start a process that runs the code with `channel` open on 'c' and `args` set."""
    start = (
        "import os, pathlib, sys\n"
        "sys.stdout.reconfigure(line_buffering=True)\n"
        f"sys.path.append({str(Path(__file__).parents[2])!r})\n"
        "from tests.support.channel import Channel\n"
        "channel = Channel(pathlib.Path(os.environ['PANEPAL_HOME']), 'c')\n"
        "args = sys.argv[1:]\n"
    )
    command = [*SCRIPT_PREFIX, start + textwrap.dedent(code), *map(str, args)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def output_of(process):
    output = process.communicate(timeout=280)[0]
    assert process.returncode == 0
    return output.splitlines()


def kill(process):
    """`kill -9`, and return the whole lines that it had printed."""
    process.kill()
    with process:
        return process.stdout.read().split("\n")[:-1]


def files_with(home, text):
    """Every file of the home that holds the text, the indexes too."""
    files = (path for path in home.rglob("*") if path.is_file())
    return [str(path.relative_to(home)) for path in files if text.encode() in path.read_bytes()]


KILLED_AT_A_STEP = """
    import signal
    steps_left = int(args[0])
    def count_step(event, arguments):
        global steps_left
        if event in ("os.remove", "os.rename") and os.path.lexists(arguments[0]):
            steps_left -= 1
            if steps_left < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(count_step)
"""


def survives_until_step(code, step):
    """Runs the code, and `kill -9`s it before its nth removal or renaming of a file."""
    process = script(textwrap.dedent(KILLED_AT_A_STEP) + textwrap.dedent(code), step)
    process.communicate(timeout=280)
    assert process.returncode in (0, -9)
    return process.returncode == 0
