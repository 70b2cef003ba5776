"""Linux has no F_FULLFSYNC, so these give `fcntl` one, as macOS has it."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

import panepal
from panepal.errors import StorageError
from panepal.paths import write_private_file
from tests.support.channel import Channel

FULL_SYNC = 51


def as_on_macos(monkeypatch, failure=None):
    """Returns the list that each sync is added to."""
    syncs = []

    def control(descriptor, command):
        assert command == FULL_SYNC
        if failure:
            raise OSError(failure, os.strerror(failure))
        syncs.append("full")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: syncs.append("plain"))
    return syncs


def test_a_send_empties_the_drives_cache(home, monkeypatch):
    syncs = as_on_macos(monkeypatch)
    Channel(home, "shop").send("ada", "Hello")
    assert set(syncs) == {"full"}


def test_a_drive_without_a_full_sync_gets_a_plain_one(tmp_path, monkeypatch):
    syncs = as_on_macos(monkeypatch, errno.ENOTSUP)
    write_private_file(tmp_path / "file", b"content")
    assert syncs == ["plain"]


def test_a_full_sync_that_fails_is_an_error(tmp_path, monkeypatch):
    as_on_macos(monkeypatch, errno.EIO)
    with pytest.raises(StorageError):
        write_private_file(tmp_path / "file", b"content")


def test_no_other_module_calls_fsync():
    modules = Path(panepal.__file__).parent.rglob("*.py")
    assert [path.name for path in modules if "os.fsync" in path.read_text()] == ["paths.py"]
