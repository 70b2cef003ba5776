"""What the harnesses add to a call of our tools, and what they cut from its result."""

import re

import pytest

from tests.real_harnesses.install import PINS
from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.script import mcp_call

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]


def results_of(request):
    return [turn.text for turn in request.turns if turn.role == "result"]


def test_gemini_may_add_wait_for_previous_as_its_prompt_tells_the_model_to(team):
    def model(request):
        if results_of(request):
            return Say("Done.")
        return mcp_call(request, "panepal", "send_message", body="Hello", wait_for_previous=True)

    team.set_up("gemini")
    team.model.script = model
    team.run("gemini", "--detach")
    team.prompt("gemini", "greet")
    assert "wait_for_previous" in team.model.requests[0].raw
    team.wait_message("gemini", "Hello")


@pytest.mark.parametrize(
    ("name", "filler"), [*((name, "abcdefg") for name in PINS), ("codex", "结算系统的税额")]
)
def test_a_long_message_reaches_the_model_uncut_in_pages(team, name, filler):
    pages = []

    def model(request):
        results = results_of(request)
        if not results:
            return mcp_call(request, "panepal", "check_messages")
        if more := re.search(r"message_id=\W+([\w-]+)\W+ and offset=(\d+)", results[-1]):
            where = {"message_id": more[1], "offset": int(more[2])}
            return mcp_call(request, "panepal", "check_messages", **where)
        pages[:] = results
        return Say("Done.")

    body = "".join(f"{number:05}{filler}." for number in range(1200))
    team.set_up(name)
    team.model.script = model
    team.run(name, "--detach", "--task", body)
    team.wait(name, lambda: pages, "the last page")
    parts = [re.search(r'\bbody\\?": ?\\?"([\w.]+)', page) for page in pages]
    assert all(parts), pages
    assert len(body) == 15_600 and "".join(part[1] for part in parts) == body
