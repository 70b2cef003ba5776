import os

import pytest

_LEAKING_PREFIXES = ("PANEPAL_", "LETTERBOX_", "TMUX", "TEXTUAL")
_LEAKING_NAMES = ("NO_COLOR", "FORCE_COLOR", "EDITOR", "VISUAL", "XDG_CONFIG_HOME")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's own files, and return its PANEPAL_HOME."""
    for name in list(os.environ):
        if name.startswith(_LEAKING_PREFIXES) or name in _LEAKING_NAMES:
            monkeypatch.delenv(name)
    user_home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(user_home))
    monkeypatch.setenv("PANEPAL_HOME", str(user_home / ".panepal"))
    return user_home / ".panepal"
