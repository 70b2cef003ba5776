"""Runs a real harness with a throw-away HOME, a made-up key and a scripted model.

with ModelServer(Script()) as model:
    argv, env = offline(name, user_home, project, model.url)
    # start argv in a PTY, in `project`, with exactly `env`

Each harness keeps its defaults, its model among them. Its config only signs it in to the loopback
server, turns off update checks and telemetry, and holds the answers to its first-run questions.
A setting that a test needs is made in that test, as a choice that some users make.
"""

import ctypes
import fcntl
import os
import pwd
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

from tests.real_harnesses.fixture import all_fixtures, write
from tests.real_harnesses.install import new_node_folder, pin_of

_IS_ISOLATED = "REAL_HARNESSES_ARE_ISOLATED"


def offline(name, home, project, url, *, trusted=True, servers=None):
    """Write the harness's config into `home`, and return its argv and whole environment.

    `servers` maps the names of the user's own MCP servers to their commands.
    """
    home.mkdir(parents=True, exist_ok=True)
    project.mkdir(parents=True, exist_ok=True)
    if not trusted:
        # Some ask about trust only in a repository, or where they find instructions.
        subprocess.run(["git", "init", "-q", project], check=True, capture_output=True)
        (project / "AGENTS.md").write_text("Be brief.\n")
    fixture, pin = all_fixtures()[name], pin_of(name)
    # The model learns from its address which harness is asking.
    files, env = fixture.user_files(str(project.resolve()), f"{url}/{name}", trusted, servers or {})
    for path, content in files.items():
        write(home / path, content)
    environment = clean_environment(home, url) | env
    if fixture.needs_new_node:
        environment["PATH"] = f"{new_node_folder()}{os.pathsep}{environment['PATH']}"
    return [str(pin.bin / pin.program)], environment


def clean_environment(home, url):
    node = Path(shutil.which("node") or "/usr/bin/node").resolve().parent
    path = [*(pin_of(name).bin for name in all_fixtures()), node, "/usr/bin", "/bin"]
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url)
    return proxies | {
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, path)),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
    }


def isolate() -> bool:
    """Give this process and its children a network with loopback only, and take root's rights away.

    Call it before any thread starts. Returns False where the system has no such namespaces.
    """
    if _IS_ISOLATED in os.environ:  # A parent has done it, as pytest's workers have threads.
        return True
    if sys.platform != "linux":
        return False
    # Some systems let a namespace be made but not set up, and there is no way back out of one.
    if (trial := os.fork()) == 0:
        os._exit(0 if _enter_namespaces() else 1)
    if os.waitpid(trial, 0)[1] == 0 and _enter_namespaces():
        os.environ[_IS_ISOLATED] = "1"
    return _IS_ISOLATED in os.environ


def _enter_namespaces():
    new_user, new_network, set_flags, up = 0x10000000, 0x40000000, 0x8914, 0x1
    uid, gid = os.getuid(), os.getgid()
    try:
        inside = pwd.getpwnam("daemon")[2:4] if uid == 0 else (uid, gid)
        if ctypes.CDLL(None).unshare(new_user | new_network):
            return False
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{inside[0]} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{inside[1]} {gid} 1")
        with socket.socket() as handle:
            fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    except (OSError, KeyError):
        return False
    return True
