"""Lets panepal use any file name or argument when the locale knows only ASCII."""

import os
import sys


def restart_in_utf8_if_ascii() -> None:
    """Python fixes its encoding as it starts. A flag, unlike a variable, reaches no pane."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
