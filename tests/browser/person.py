"""Someone at the console, with a phone or a desktop."""

from playwright import sync_api

from tests.browser import webkit

SIZES = {
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
_LOSE_NEXT_ANSWER = """(hasArrived) => {
  const usual = fetch;
  fetch = async (...request) => {
    fetch = usual;
    if (hasArrived) await usual(...request);
    throw new TypeError("The connection was lost.");
  };
}"""


def expect(subject):
    """Playwright's `expect`, for a page or a locator of either browser."""
    if isinstance(subject, webkit.Finder):
        return webkit.Expect(subject)
    return sync_api.expect(subject)


class Person:
    def __init__(self, browser, size, console, home=None, **options):
        self.console = console
        self._home = home
        self._faults = []
        self.questions = []
        self.context = browser.new_context(**SIZES[size], **options)
        self.page = self.context.new_page()
        self.page.on("pageerror", self._faults.append)
        self.page.on("console", self._note_policy_breach)
        self.page.on("dialog", self._accept)
        self.main = self.page.locator("main")

    def __enter__(self):
        self.page.goto(self.console.link(self._home))
        self.press("Log in")
        self.wait_until_live()
        self.url = self.page.url.rstrip("/")
        return self

    def __exit__(self, *_):
        self.context.close()
        assert self._faults == []

    def _accept(self, question):
        self.questions.append(question.message)
        question.accept()

    def _note_policy_breach(self, message):
        if "Content Security Policy" in message.text:
            self._faults.append(message.text)

    def wait_until_live(self):
        expect(self.page.locator("body")).to_have_attribute("data-link", "live")

    def open(self, path):
        self.page.goto(self.url + path)
        self.wait_until_live()

    def follow(self, name, within=None):
        with self.page.expect_navigation():
            (within or self.page).get_by_role("link", name=name, exact=True).click()
        self.wait_until_live()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def write(self, text, within=None):
        box = (within or self.main).locator("textarea")
        box.fill(text)
        self.press("Send", within)
        return box

    def lose_next_answer(self, has_arrived=True):
        self.page.evaluate(_LOSE_NEXT_ANSWER, has_arrived)

    def open_still_page(self, path):
        """For a page that has no stream."""
        self.page.goto(self.url + path)

    def card(self, text):
        return self.main.locator("article", has_text=text)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def sees_messages(self, *bodies):
        expect(self.main.locator(".message .body")).to_have_text(list(bodies))
