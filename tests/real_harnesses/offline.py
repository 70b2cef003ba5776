"""Runs a real harness with a throw-away HOME, a made-up key and a scripted model.

with ModelServer(Script()) as model:
    argv, env = offline("claude", user_home, project, model.url)
    # start argv in a PTY, in `project`, with exactly `env`

Each harness keeps its defaults, its model among them. Its config only signs it in to the loopback
server, turns off update checks and telemetry, and holds the answers to its first-run questions.
A setting that a test needs is made in that test, as a choice that some users make.
"""

import ctypes
import fcntl
import json
import os
import pwd
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

from tests.real_harnesses.install import PINS

KEY = "made-up-key-for-a-scripted-model"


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
    files, env = _SET_UPS[name](str(project.resolve()), url, trusted, servers or {})
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
    return [str(PINS[name].bin / name)], clean_environment(home, url) | env


def clean_environment(home, url):
    node = Path(shutil.which("node") or "/usr/bin/node").resolve().parent
    path = [*(pin.bin for pin in PINS.values()), node, "/usr/bin", "/bin"]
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
    if sys.platform != "linux":
        return False
    # Some systems let a namespace be made but not set up, and there is no way back out of one.
    if (trial := os.fork()) == 0:
        os._exit(0 if _enter_namespaces() else 1)
    return os.waitpid(trial, 0)[1] == 0 and _enter_namespaces()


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


def _json_servers(servers):
    return {name: {"command": argv[0], "args": argv[1:]} for name, argv in servers.items()}


def _claude(project, url, trusted, servers):
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {project: {"hasTrustDialogAccepted": True}} if trusted else {},
        "mcpServers": _json_servers(servers),
    }
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    return {".claude.json": state, ".claude/settings.json": {}}, env


def _codex(project, url, trusted, servers):
    config = f"""# The user's own comment.
model_provider = "loopback"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.loopback]
name = "Loopback"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
"""
    if trusted:
        config += f'\n[projects."{project}"]\ntrust_level = "trusted"\n'
    for name, (program, *args) in servers.items():
        config += f'\n[mcp_servers.{name}]\ncommand = "{program}"\nargs = {json.dumps(args)}\n'
    return {".codex/config.toml": config}, {"SCRIPTED_KEY": KEY}


def _gemini(project, url, trusted, servers):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "mcpServers": _json_servers(servers),
    }
    files = {".gemini/settings.json": "// The user's own comment.\n" + json.dumps(settings)}
    if trusted:
        files[".gemini/trustedFolders.json"] = {project: "TRUST_FOLDER"}
    return files, {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def _opencode(project, url, trusted, servers):
    config = {
        "$schema": "https://opencode.ai/config.json",
        "provider": {"opencode": {"options": {"baseURL": f"{url}/v1"}}},
        "autoupdate": False,
        "mcp": {name: {"type": "local", "command": argv} for name, argv in servers.items()},
    }
    return {".config/opencode/opencode.json": config}, {}


def _vibe(project, url, trusted, servers):
    config = f"""# The user's own comment.
enable_telemetry = false
enable_update_checks = false

[[providers]]
name = "mistral"
backend = "mistral"
api_base = "{url}/v1"
api_key_env_var = "MISTRAL_API_KEY"
"""
    for name, (program, *args) in servers.items():
        config += f'\n[[mcp_servers]]\nname = "{name}"\ntransport = "stdio"\n'
        config += f'command = ["{program}"]\nargs = {json.dumps(args)}\n'
    files = {".vibe/config.toml": config}
    if trusted:
        files[".vibe/trusted_folders.toml"] = f'trusted = ["{project}"]\nuntrusted = []\n'
    return files, {"MISTRAL_API_KEY": KEY}


_SET_UPS = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "vibe": _vibe,
}
