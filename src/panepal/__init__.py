"""Coding agents side by side in one terminal window.

The names in `__all__` are the public Python API; docs/python-api.md describes them.
"""

import importlib

# The same as typing's, which every command would otherwise have to import first.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from panepal.errors import PanepalError
    from panepal.mail.model.message import Message
    from panepal.python_api import Mailbox, open_channel

__all__ = ["Mailbox", "Message", "PanepalError", "open_channel"]

_MODULES = {
    "Mailbox": "python_api",
    "Message": "mail.model.message",
    "PanepalError": "errors",
    "open_channel": "python_api",
}


def __getattr__(name: str) -> object:
    """Import the API on first use, so that commands that don't need it start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'panepal' has no attribute {name!r}")
    return getattr(importlib.import_module(f"panepal.{_MODULES[name]}"), name)
