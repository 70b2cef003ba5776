"""Finds Chromium, or installs it: `python -m tests.browser.install`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OWN_FOLDER = Path(__file__).resolve().parents[2] / ".tools" / "browsers"
# Without these, Chromium keeps trying to reach its maker's servers.
_OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


def use_own_folder():
    """Playwright reads this when it starts. Its default is in the user's home."""
    os.environ.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(_OWN_FOLDER))


def system_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=system_chromium(), args=_OFFLINE)


def main():
    if not system_chromium() and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
        packages = ["chromium", "fonts-dejavu-core"]
        subprocess.run(
            ["apt-get", "install", "-qqy", "--no-install-recommends", *packages],
            env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
        )
    if found := system_chromium():
        print(f"Chromium is at {found}")
        return
    use_own_folder()
    if subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"]).returncode:
        sys.exit("Chromium could not be installed. Install it so that `chromium` is on PATH.")


if __name__ == "__main__":
    main()
    # One test answers the real Claude Code's permission prompt.
    from tests.real_harnesses import install

    install.main(["claude"])
