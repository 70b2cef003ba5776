"""What the harnesses cut from the result of a call of our tools."""

import re

import pytest

from tests.real_harnesses.model_apis import Say
from tests.real_harnesses.script import mcp_call

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]


@pytest.mark.shows("Long mail")
def test_a_long_message_reaches_the_model_uncut_in_pages(team, harness):
    name = harness.name
    pages = []

    def model(request):
        results = request.results
        if not results:
            return mcp_call(request, "panepal", "check_messages")
        if more := re.search(r"message_id=\W+([\w-]+)\W+ and offset=(\d+)", results[-1]):
            where = {"message_id": more[1], "offset": int(more[2])}
            return mcp_call(request, "panepal", "check_messages", **where)
        pages[:] = results
        return Say("Done.")

    team.set_up(name)
    team.model.script = model
    for filler in harness.long_message_fillers:
        body = "".join(f"{number:05}{filler}." for number in range(1200))
        pages.clear()
        team.run(name, "--detach", "--task", body)
        team.wait(name, lambda: pages, "the last page")
        parts = [re.search(r'\bbody\\?": ?\\?"([\w.]+)', page) for page in pages]
        assert all(parts), pages
        assert len(body) == 15_600 and "".join(part[1] for part in parts) == body
        team.run("stop")
