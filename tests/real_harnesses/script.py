"""What the scripted model does. It obeys a few words in the last prompt:

- a wake notice: reads its mail unless that is attached, and answers the last `count N of M` with
  `count N+1 of M`; `NAME begins: count N of M` is for that agent alone
- `take your time`: stays in mid-turn until `Script.release` is set
- `create FILE`: runs `touch FILE`, for which a harness asks permission
- `call SERVER TOOL`: calls that MCP tool
- `say TEXT`: says the text, in which `\\n` is a line break
"""

import json
import re
from itertools import pairwise
from threading import Event

from tests.real_harnesses.model_apis import Call, Request, Say

_ATTACHED = re.compile(r"end your turn with the answer\.\n(.*?)\nEnd of the mail", re.S)
_NOTICE = "panepal: mail from"
_PROMPT = re.compile(r"panepal: mail from|take your time|create \S+$|call \w+ \w+$|^say .*", re.M)


def mcp_call(request: Request, server: str, tool: str, **arguments) -> Call | Say:
    """Call an MCP tool by the name under which this harness offers it."""
    return request.harness.mcp_call(request, server, tool, arguments)


def attached_mail(text):
    """The messages that panepal's hook has added to a prompt or a result."""
    found = _ATTACHED.search(text)
    return [json.loads(line) for line in found[1].splitlines()] if found else []


def with_mail_after_its_prompt(turns):
    """Some harnesses put what a hook has attached before the prompt."""
    turns = list(turns)
    for at, (first, second) in enumerate(pairwise(tuple(turns))):
        is_only_mail = attached_mail(first.text) and _NOTICE not in first.text
        follows_prompt = at and _NOTICE in turns[at - 1].text
        if first.role == second.role == "user" and is_only_mail and not follows_prompt:
            turns[at : at + 2] = (second, first) if _NOTICE in second.text else (first, second)
    return turns


class Script:
    def __init__(self):
        self.release = Event()

    def __call__(self, request: Request) -> Call | Say:
        prompt, called, results, attached = "", "", [], []
        for turn in with_mail_after_its_prompt(request.turns):
            if turn.role == "user" and (found := _PROMPT.findall(_ATTACHED.sub("", turn.text))):
                prompt, results, attached = found[-1], [], []
            elif turn.role == "call":
                called = turn.text
            elif turn.role == "result":
                results += [] if request.harness.is_tool_search(called) else [turn.text]
            elif turn.role == "assistant" and turn is not request.turns[-1] and turn.text.strip():
                prompt, results = "", []
            attached += attached_mail(turn.text) if turn.role != "result" else []
        if prompt.startswith("panepal"):
            return self._answer_mail(request, [json.dumps(attached)] * bool(attached) + results)
        if results or not prompt:
            return Say("Done.")
        verb, _, rest = prompt.partition(" ")
        if verb == "take":
            return Say("Thinking it over.\n\n", until=self.release)
        if verb == "create":
            return request.harness.shell_call(request, f"touch {rest}")
        if verb == "call":
            return mcp_call(request, *rest.split())
        return Say(rest.replace("\\n", "\n"))

    @staticmethod
    def _answer_mail(request, results):
        if not results:
            return mcp_call(request, "panepal", "check_messages")
        counts = re.findall(r"(?:([a-z]+) begins: )?count (\d+) of (\d+)", results[0])
        beginner, number, last = counts[-1] if counts else ("", 0, 0)
        for_another = beginner and not re.search(rf"You are the agent \W+{beginner}\W", request.raw)
        if len(results) > 1 or for_another or int(number) >= int(last):
            return Say("Done.")
        body = f"count {int(number) + 1} of {last}"
        return mcp_call(request, "panepal", "send_message", body=body)
