"""Draws the picture of docs/web.md from a real console: `python -m tests.browser.picture FILE`."""

import base64
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.browser import install
from tests.browser.person import Person, expect
from tests.browser.shop import busy_shop
from tests.hub.web.rig import RunningConsole
from tests.support.command import panepal

_SHEET = """<style>
body { display: flex; gap: 28px; margin: 0; padding: 28px; background: #dfe4ec; }
img { height: 700px; border-radius: 14px; box-shadow: 0 6px 20px #0003; }
</style>"""


def screenshots(browser, console, task):
    with Person(browser, "phone", console, color_scheme="dark") as person:
        expect(person.page.get_by_role("button", name="3 No")).to_be_enabled()
        phone = person.page.screenshot()
    with Person(browser, "desktop", console) as person:
        person.open(f"/tasks/shop/{task}")
        return person.page.screenshot(), phone


def main(target):
    with tempfile.TemporaryDirectory() as folder, install.chromium() as browser:
        home, project = Path(folder, ".panepal"), Path(folder, "shop")
        project.mkdir()
        os.environ.update(HOME=folder, PANEPAL_HOME=str(home))
        with chdir(project), RunningConsole(home, "web", "--control") as console:
            try:
                _, task = busy_shop(home, project)
                panepal("comment", task, "invoice.py:9", "Does this hold for credit notes?")
                shots = screenshots(browser, console, task)
            finally:
                panepal("stop", check=False)
        sheet = browser.new_page(viewport={"width": 1528, "height": 756})
        images = (
            f'<img src="data:image/png;base64,{base64.b64encode(s).decode()}">' for s in shots
        )
        sheet.set_content(_SHEET + "".join(images))
        sheet.screenshot(path=target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
