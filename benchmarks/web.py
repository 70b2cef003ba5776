"""The console in a real Chromium at a phone's size, beside a running team with a long history.

A page counts as usable once it is drawn and its stream has delivered. Each load has an empty
cache, and its weight is all that came over the link until then, with the headers.
"""

import _pydecimal
import argparse
import os
import statistics
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import psutil

from benchmarks.store import write_history
from tests.browser import install
from tests.browser.person import SIZES
from tests.hub.web.rig import RunningConsole
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.probes import Probes
from tests.support.repository import commit, write
from tests.support.teams import status
from tests.team.tasks.conftest import Shop

LOADS = 11
SENDS = 41
QUESTIONS = 50
IDLE_SECONDS = 30
PAGES = {"Needs you": "/", "Conversation": "/conversation/c", "Flow": "/flow/c"}

# `shown` gives the time of the first frame that is drawn once a condition holds.
WATCHER = """
window.shown = (holds) => new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    if (!holds()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve([performance.now(), Date.now()])));
  });
  const changes = { subtree: true, childList: true, attributes: true, characterData: true };
  observer.observe(document, changes);
});
window.live = shown(() => document.body?.dataset.link === "live");
"""
AWAIT_TEXT = "text => { window.text = shown(() => document.body.textContent.includes(text)) }"
JUMP_TO_END = """async (text) => {
  const began = performance.now();
  const drawn = shown(() => document.body.textContent.includes(text));
  scrollTo(0, document.scrollingElement.scrollHeight);
  return (await drawn)[0] - began;
}"""


class Phone:
    def __init__(self, browser, console):
        self._context = browser.new_context(**SIZES["phone"])
        self._context.add_init_script(WATCHER)
        address, _, code = console.link().partition("?code=")
        entered = self._context.request.post(address, form={"code": code}, max_redirects=0)
        self._url = console.url + entered.headers["location"].rstrip("/")

    def load(self, path):
        """Returns the page, the milliseconds until it was usable, and its bytes."""
        page, sizes = self._context.new_page(), []
        network = self._context.new_cdp_session(page)
        network.send("Network.enable")
        network.send("Network.setCacheDisabled", {"cacheDisabled": True})
        network.on("Network.dataReceived", lambda data: sizes.append(data["dataLength"]))
        network.on(
            "Network.responseReceived",
            lambda data: sizes.append(data["response"]["encodedDataLength"]),
        )
        page.wait_for_timeout(500)  # A new tab is busy starting its processes.
        page.goto(self._url + path)
        return page, page.evaluate("window.live")[0], sum(sizes)


def verdict(target, is_met):
    print(f"Target, {target}: {'met' if is_met else 'MISSED'}")


def measure_loads(phone):
    found = {}
    print("| Page | First load | Median | Slowest of the rest | Weight |\n|---|---|---|---|---|")
    for title, path in PAGES.items():
        times, weights = [], []
        for _ in range(LOADS):
            page, milliseconds, weight = phone.load(path)
            page.close()
            times.append(milliseconds)
            weights.append(weight)
        figures = (times[0], statistics.median(times), max(times[1:]))
        shown = " | ".join(f"{one:.0f} ms" for one in figures)
        print(f"| {title} | {shown} | {max(weights) / 1000:.0f} KB |")
        found[path] = statistics.median(times), max(weights)
    verdict("the first page usable in 500 ms", found["/"][0] < 500)
    verdict("the first page under 150 KB", found["/"][1] < 150_000)


def measure_delay(phone, mail, title):
    page, delays = phone.load(PAGES[title])[0], []
    for number in range(SENDS):
        text = f"{title} {number}."
        page.evaluate(AWAIT_TEXT, text)
        began = time.time()
        sent = mail.send("agent1", text, to="human")
        delays.append(page.evaluate("window.text")[1] - began * 1000)
        mail.mark_read("human", [sent.message.id])
        page.wait_for_timeout(200)
    page.close()
    median, slowest = statistics.median(delays), max(delays)
    print(
        f"From the start of a send until {title} shows it: {median:.0f} ms, at most {slowest:.0f}"
    )
    verdict("within 200 ms", median < 200)


def measure_idle(phone, console, paths):
    processes = psutil.Process(status()["host_pid"]), psutil.Process(console.process.pid)
    pages = [phone.load(path)[0] for path in paths]
    time.sleep(2)
    before = [sum(process.cpu_times()[:2]) for process in processes]
    time.sleep(IDLE_SECONDS)
    host, server = (
        100 * (sum(process.cpu_times()[:2]) - earlier) / IDLE_SECONDS
        for process, earlier in zip(processes, before, strict=True)
    )
    print(f"Idle with {len(pages)} pages open: host {host:.2f}% of a core, console {server:.2f}%")
    for page in pages:
        page.close()
    return host


def measure_diff(phone, shop, agent, title, files):
    """The console keeps recent diffs, so each load gets a content that it has not seen."""
    id = shop.done(agent, title, files)
    task = shop.task(id)
    last = max(files)
    times = []
    ends = []
    weights = []
    for number in range(LOADS):
        mark = f"last_line_{number}"
        write(task["folder"], {last: f"{files[last]}{mark} = 1\n"})
        page, milliseconds, weight = phone.load(f"/tasks/shop/{id}")
        assert page.locator(".line").first.is_visible()
        times.append(milliseconds)
        weights.append(weight)
        ends.append(page.evaluate(JUMP_TO_END, mark))
        page.close()
    figures = (times[0], statistics.median(times), max(times), statistics.median(ends))
    shown = " | ".join(f"{one:.0f} ms" for one in figures)
    print(f"| {title} | {shown} | {max(weights) / 1000:.0f} KB |")
    return statistics.median(times)


def measure_diffs(browser, home, project):
    """The code is that of Python's own `decimal`. An edit changes every third line."""
    code = Path(_pydecimal.__file__).read_text().splitlines(keepends=True)
    before = {f"m{number:02}.py": code[number * 125 :][:125] for number in range(30)}
    edited = {
        name: "".join(
            f"{line[:-1]} # New\n" if at % 3 == 0 else line for at, line in enumerate(old)
        )
        for name, old in before.items()
    }
    shop = Shop(home, project)
    commit(project, {name: "".join(lines) for name, lines in before.items()})
    print("| A diff of 5,000 lines | First load | Median | Slowest | Then its end | Weight |")
    print("|---|---|---|---|---|---|")
    with RunningConsole(home, "web", "--control") as console:
        phone = Phone(browser, console)
        medians = [
            measure_diff(phone, shop, shop.ada, "One new file", {"new.py": "".join(code[:5000])}),
            measure_diff(phone, shop, shop.bob, "30 edited files", edited),
        ]
    verdict("a diff of 5,000 lines usable within 1 s", max(medians) < 1000)


def run(browser, home, size):
    write_history(home, size)
    Probes(home, home.parent)
    mail = Channel(home, "c")
    mail.catch_up()
    panepal("one=probe", "two=probe", "--detach", "--loop-guard", 0)
    asked = [
        mail.send("agent1", f"Question {number}: " + "word " * 40, to="human").message.id
        for number in range(QUESTIONS)
    ]
    print(f"{size:,} messages, of which {QUESTIONS} wait for the user")
    with RunningConsole(home) as console:
        phone = Phone(browser, console)
        measure_loads(phone)
        mail.mark_read("human", asked[5:])
        for title in ("Needs you", "Conversation"):
            measure_delay(phone, mail, title)
        time.sleep(IDLE_SECONDS)  # After sends, the store looks through its folder once more.
        watched = measure_idle(phone, console, ["/", "/conversation/c", "/agents/c/one"])
        alone = measure_idle(phone, console, [])
    # CPU time is counted in ticks of 10 ms, and two runs differ by a few of them.
    verdict("open pages add under 0.1% of a core to the host", watched - alone < 0.1)


@contextmanager
def own_home(channel):
    """Gives a new home, and works in a new project whose team is stopped afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        project = Path(folder, channel)
        project.mkdir()
        os.environ.update(HOME=folder, PANEPAL_HOME=str(home), PANEPAL_CHANNEL=channel)
        with chdir(project):
            try:
                yield home
            finally:
                panepal("stop", check=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--only-diffs", action="store_true")
    args = parser.parse_args()
    install.main()
    with install.chromium() as browser:
        if not args.only_diffs:
            with own_home("c") as home:
                run(browser, home, args.messages)
        with own_home("shop") as home:
            measure_diffs(browser, home, Path.cwd())


if __name__ == "__main__":
    main()
