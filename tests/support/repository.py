"""A real git repository, with a user who has an identity."""

import os
import subprocess
from pathlib import Path

TAX = "".join(f"line {number}\n" for number in range(1, 31))


def git(folder, *words, check=True, input=None):
    done = subprocess.run(["git", "-C", folder, *words], capture_output=True, input=input)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout).strip()


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def commit(folder, files, message="Change"):
    write(folder, files)
    git(folder, "add", *files)
    git(folder, "commit", "-qm", message)


def make_repository(folder):
    git(folder, "init", "-qb", "main")
    git(folder, "config", "user.name", "Test User")
    git(folder, "config", "user.email", "user@example.com")
    commit(folder, {"tax.py": TAX, "notes.md": "Notes\n", ".gitignore": ".env\n*.log\n"}, "Begin")
    return folder


def add_submodule(folder, origin):
    """It is at `vendor`, and its origin is made at that path."""
    origin.mkdir()
    make_repository(origin)
    git(folder, "config", "--global", "protocol.file.allow", "always")
    git(folder, "config", "--global", "user.name", "Test User")
    git(folder, "config", "--global", "user.email", "user@example.com")
    git(folder, "submodule", "add", "-q", origin, "vendor")
    git(folder, "commit", "-qm", "Add the submodule")


def bump_submodule(folder, files):
    """Returns the submodule's new commit."""
    commit(folder / "vendor", files)
    git(folder, "commit", "-qm", "Bump", "vendor")
    return git(folder, "rev-parse", "HEAD:vendor")


def add_hook(folder, name, script):
    hook = folder / ".git/hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    return hook


def state_of(folder):
    """All that a person could notice of their checkout."""
    files = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    asked = (
        ("status", "--branch", "--long"),
        ("rev-parse", "HEAD"),
        ("diff", "--cached"),
        ("stash", "list"),
    )
    return files, [git(folder, *words) for words in asked]
