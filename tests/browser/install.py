"""Finds Chromium and WebKit, or installs them: `python -m tests.browser.install`."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.debian import install_missing

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OWN_FOLDER = Path(__file__).resolve().parents[2] / ".tools" / "browsers"
# Without these, Chromium keeps trying to reach its maker's servers.
_OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


def _use_own_folder():
    """Playwright reads this when it starts. Its default is in the user's home."""
    os.environ.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(_OWN_FOLDER))


def system_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


def has_chromium():
    return bool(system_chromium() or list(_OWN_FOLDER.glob("chromium*")))


@contextmanager
def chromium():
    _use_own_folder()
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=system_chromium(), args=_OFFLINE)


def main(has_webkit=False):
    packages = {} if system_chromium() else {"chromium": "chromium fonts-dejavu-core"}
    if has_webkit:
        packages |= {"WebKitWebDriver": "webkit2gtk-driver", "Xvfb": "xvfb"}
    install_missing(packages)
    if found := system_chromium():
        print(f"Chromium is at {found}")
        return
    _use_own_folder()
    if subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"]).returncode:
        sys.exit("Chromium could not be installed. Install it so that `chromium` is on PATH.")


if __name__ == "__main__":
    main(has_webkit=True)
    # One test answers the real Claude Code's permission prompt.
    from tests.real_harnesses import install

    install.main(["claude"])
