"""Drives WebKitGTK with the part of Playwright's interface that our tests use.

Playwright only drives its own build of WebKit, which no package registry has. This one is
Debian's, and Selenium talks to it. Clicks and keys are real events in a real window.
"""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.webkitgtk.service import Service

from tests.support.waiting import wait_for

PATIENCE = 30
_SCREEN_PX = 1800
_FIND = Path(__file__).with_name("find_elements.js").read_text()
# With its usual toolbar, the window cannot be as narrow as a phone.
_NARROW_TOOLBAR = "* { min-width: 0; margin: 0; padding: 0; border-width: 0; }"
_KEYS = {"ArrowDown": Keys.DOWN, "ArrowUp": Keys.UP}
_PAGE_HAS_CHANGED = (
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
    exceptions.NoSuchElementException,
    exceptions.NoSuchFrameException,
    exceptions.StaleElementReferenceException,
)


@contextmanager
def launch():
    """Its windows open on a screen that nobody sees."""
    options = [
        "-displayfd",
        "1",
        "-screen",
        "0",
        f"{_SCREEN_PX}x{_SCREEN_PX}x24",
        "-nolisten",
        "tcp",
    ]
    with subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, text=True) as screen:
        try:
            yield Browser(f":{screen.stdout.readline().strip()}")
        finally:
            screen.terminate()


class Browser:
    def __init__(self, display):
        self._display = display

    def new_context(self, viewport, **_):
        return Context(self._display, viewport)


class Context:
    """One run of the browser, with its own cookies and storage."""

    def __init__(self, display, viewport):
        self._temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        (self.folder / ".config/gtk-3.0").mkdir(parents=True)
        (self.folder / ".config/gtk-3.0/gtk.css").write_text(_NARROW_TOOLBAR)
        options = webdriver.WebKitGTKOptions()
        options.add_argument("--automation")
        options.add_argument("--enable-write-console-messages-to-stdout=true")
        options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
        options.unhandled_prompt_behavior = "accept"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "DISPLAY": display,
            "LANG": "C.UTF-8",
            "NO_AT_BRIDGE": "1",
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        service = Service(log_output=str(self.folder / "log"), env=environment)
        self.driver = webdriver.WebKitGTK(options=options, service=service)
        # With no window manager, the focus goes to the window under the pointer, in the centre.
        self.driver.set_window_position(_SCREEN_PX // 2 - 100, _SCREEN_PX // 2 - 20)
        self.listeners = {}
        self._viewport = viewport

    def new_page(self):
        page = Page(self)
        page.set_viewport_size(self._viewport)
        return page

    def clear_cookies(self):
        self.driver.delete_all_cookies()

    def close(self):
        """The page's errors are in the browser's log, so they are only reported now."""
        self.driver.quit()
        for line in (self.folder / "log").read_text(errors="replace").splitlines():
            if re.search("CONSOLE (JS|SECURITY) ERROR", line):
                self.listeners["pageerror"](line)
        self._temporary.cleanup()


class Finder:
    def __init__(self, context, steps=()):
        self._context = context
        self._driver = context.driver
        self._steps = steps

    def locator(self, css, has_text=None):
        return self._then(css=css).filter(has_text=has_text)

    def get_by_role(self, role, name=None, exact=False):
        return self._then(role=role, text=name, exact=exact)

    def get_by_label(self, text, exact=False):
        return self._then(by="label", text=text, exact=exact)

    def get_by_text(self, text, exact=False):
        return self._then(by="text", text=text, exact=exact)

    def _then(self, **step):
        return Locator(self._context, (*self._steps, step))


class Page(Finder):
    def __init__(self, context):
        super().__init__(context)
        self.keyboard = Keyboard(self._driver)

    @property
    def url(self):
        return self._driver.current_url

    def title(self):
        return self._driver.title

    def on(self, event, listener):
        self._context.listeners[event] = listener

    def goto(self, url, wait_until=None):
        self._driver.get(url)

    def reload(self):
        self._driver.refresh()

    def go_back(self):
        self._driver.back()

    def evaluate(self, expression, argument=None):
        script = f"const it = ({expression}); return it instanceof Function ? it(arguments[0]) : it"
        return self._driver.execute_script(script, argument)

    def screenshot(self):
        return self._driver.get_screenshot_as_png()

    @property
    def viewport_size(self):
        return self.evaluate("{ width: innerWidth, height: innerHeight }")

    def set_viewport_size(self, size):
        self._driver.set_window_size(size["width"], size["height"])
        _wait(lambda: self.viewport_size["width"] == size["width"], lambda: self.viewport_size)

    @contextmanager
    def expect_navigation(self):
        before = self.evaluate("performance.timeOrigin")
        yield
        loaded = "document.readyState === 'complete' && performance.timeOrigin"
        _wait(lambda: self.evaluate(loaded) not in (False, None, before), "the next page")


class Keyboard:
    def __init__(self, driver):
        self._driver = driver

    def type(self, text):
        ActionChains(self._driver).send_keys(text.replace("\n", Keys.ENTER)).perform()

    def press(self, key):
        self.type(_KEYS.get(key) or getattr(Keys, key.upper()))
        self._driver.execute_script("")  # The next command accepts a question that has opened.


class Locator(Finder):
    @property
    def first(self):
        return self._then(nth=0)

    def filter(self, has_text=None):
        return self._then(by="content", text=has_text) if has_text else self

    def found(self):
        """What `find_elements.js` says of each element that matches now."""
        return self._driver.execute_script(_FIND, self._steps) or []

    def count(self):
        return len(self.found())

    def text_content(self):
        return self.evaluate("element => element.textContent")

    def get_attribute(self, name):
        return self._act(lambda element: element.get_dom_attribute(name), is_usable=False)

    def evaluate(self, function):
        script = f"return ({function})(arguments[0])"
        return self._act(lambda one: self._driver.execute_script(script, one), is_usable=False)

    def focus(self):
        self.evaluate("element => element.focus()")

    def click(self):
        """A button may begin to settle while the click is on its way, and then ignores it."""

        def is_taken():
            self._driver.execute_script(_NOTE_NEXT_CLICK)
            self._act(self._click)
            # This command also accepts a question that has opened.
            return not self._driver.execute_script("return window.wasClickIgnored")

        wait_for(is_taken, "the button to settle", PATIENCE)

    def dblclick(self):
        self._act(lambda element: ActionChains(self._driver, 0).double_click(element).perform())

    def check(self):
        self._act(lambda element: element.is_selected() or self._click(element))

    def fill(self, text):
        self._act(lambda element: self._driver.execute_script(_SELECT_TEXT, element))
        Keyboard(self._driver).type(text or Keys.BACKSPACE)

    def select_option(self, value):
        self._act(lambda element: Select(element).select_by_value(value))

    def set_input_files(self, file):
        path = self._context.folder / file["name"]
        path.write_bytes(file["buffer"])
        self._act(lambda element: element.send_keys(str(path)), is_usable=False)

    def _click(self, element):
        self._driver.execute_script("arguments[0].scrollIntoView({ block: 'nearest' })", element)
        element.click()

    def _act(self, action, is_usable=True):
        """Waits until exactly one element matches, as Playwright does."""

        def attempt():
            found = self.found()
            if len(found) == 1 and (not is_usable or (found[0]["visible"] and found[0]["enabled"])):
                return [action(found[0]["element"])]
            return None

        return _wait(attempt, lambda: f"{self._steps}: {self.found()}")[0]


_NOTE_NEXT_CLICK = """
const note = ({ target }) => (window.wasClickIgnored = !!target.closest("[aria-disabled]"));
addEventListener("click", note, { capture: true, once: true });
"""
_SELECT_TEXT = "arguments[0].focus(); arguments[0].select()"


class Expect:
    """Each assertion waits until it holds."""

    def __init__(self, subject):
        self._subject = subject

    def to_have_title(self, title):
        _wait(lambda: self._subject.title() == title, self._subject.title)

    def to_have_url(self, url):
        _wait(lambda: self._subject.url == url, lambda: self._subject.url)

    def to_have_count(self, count):
        self._all(lambda found: len(found) == count)

    def to_be_attached(self):
        self.to_have_count(1)

    def to_be_visible(self):
        self._one(lambda one: one["visible"])

    def to_be_hidden(self):
        self._all(lambda found: not any(one["visible"] for one in found))

    def to_be_enabled(self):
        self._one(lambda one: one["enabled"])

    def to_be_disabled(self):
        self._one(lambda one: not one["enabled"])

    def to_be_focused(self):
        self._one(lambda one: one["focused"])

    def to_be_in_viewport(self, ratio=0):
        self._one(lambda one: one["ratio"] > 0 and one["ratio"] >= ratio)

    def to_have_value(self, value):
        self._one(lambda one: one["value"] == value)

    def to_have_attribute(self, name, value):
        self._one(lambda one: one["attributes"].get(name) == value)

    def to_contain_text(self, text):
        self._one(lambda one: text in one["text"])

    def not_to_contain_text(self, text):
        self._one(lambda one: text not in one["text"])

    def to_have_text(self, texts):
        wanted = texts if isinstance(texts, list) else [texts]
        self._all(lambda found: [one["text"] for one in found] == wanted)

    def _one(self, holds):
        self._all(lambda found: len(found) == 1 and holds(found[0]))

    def _all(self, holds):
        found = self._subject.found
        _wait(lambda: holds(found()), lambda: f"{self._subject._steps}: {found()}")


def _wait(condition, what):
    def holds():
        try:
            return condition()
        except _PAGE_HAS_CHANGED:
            return None

    return wait_for(holds, what, PATIENCE)
