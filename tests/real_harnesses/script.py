"""What the scripted model does. It obeys a few words in the last prompt:

- a wake notice: reads its mail unless that is attached, and answers the last `count N of M` with
  `count N+1 of M`; `NAME begins: count N of M` is for that agent alone
- `take your time`: stays in mid-turn until `Script.release` is set
- `create FILE`: runs `touch FILE`, for which a harness asks permission
- `ask me`: opens the harness's question picker
- `call SERVER TOOL`: calls that MCP tool
- `say TEXT`: says the text, in which `\\n` is a line break
"""

import json
import re
from threading import Event

from tests.real_harnesses.model_apis import Call, Request, Say

_SHELL_TOOLS = {
    "Bash": lambda command: {"command": command, "description": "Create a file"},
    "bash": lambda command: {"command": command},
    "run_shell_command": lambda command: {"command": command},
}
_ATTACHED = re.compile(r"end your turn with the answer\.\n(.*?)\nEnd of the mail", re.S)
_PROMPT = re.compile(
    r"panepal: mail from|take your time|ask me$|create \S+$|call \w+ \w+$|^say .*", re.M
)


def mcp_call(request: Request, server: str, tool: str, **arguments) -> Call | Say:
    """Call an MCP tool by the name under which this harness offers it."""
    for name in request.tools:
        if server in name and name.endswith(tool):
            return Call(name, arguments)
    if "run_typescript" in request.tools:
        call = f"tools.mcp_{server}.{tool}({arguments!r})"
        return Call("run_typescript", {"code": f"async function main() {{ return {call}; }}"})
    # panepal's tools must be listed. The user's own are hidden, as the harness does by default.
    if server != "panepal" and "ToolSearch" in request.tools:
        return Call("ToolSearch", {"query": f"select:mcp__{server}__{tool}"})
    if server != "panepal" and "functions.exec" in request.tools:
        return Call("functions.exec", f"text(await tools.mcp__{server}__{tool}({arguments!r}))")
    return Say(f"I have no tool {tool} from {server}.")


def shell_call(request: Request, command: str) -> Call:
    if "functions.exec" in request.tools:  # Codex offers its shell only inside a script tool.
        arguments = {"cmd": command}
        if "Approval policy is currently never" not in request.raw:
            arguments |= {"sandbox_permissions": "require_escalated", "justification": "Run it"}
        return Call("functions.exec", f"text(await tools.exec_command({json.dumps(arguments)}))")
    name = next(name for name in _SHELL_TOOLS if name in request.tools)
    return Call(name, _SHELL_TOOLS[name](command))


def question_call(request: Request) -> Call:
    options = [{"label": label, "description": label} for label in ("Teal", "Amber")]
    question = {"question": "Which colour?", "header": "Colour", "options": options}
    own_keys = {
        "AskUserQuestion": {"multiSelect": False},
        "request_user_input": {"id": "colour"},
        "ask_user": {"type": "choice"},
        "question": {},
        "ask_user_question": {},
    }
    name = next(name for name in own_keys if name in request.tools)
    return Call(name, {"questions": [question | own_keys[name]]})


def attached_mail(text):
    """The messages that panepal's hook has added to a prompt or a result."""
    found = _ATTACHED.search(text)
    return [json.loads(line) for line in found[1].splitlines()] if found else []


class Script:
    def __init__(self):
        self.release = Event()

    def __call__(self, request: Request) -> Call | Say:
        prompt, called, results, attached = "", "", [], []
        for turn in request.turns:
            if turn.role == "user" and (found := _PROMPT.findall(_ATTACHED.sub("", turn.text))):
                prompt, results, attached = found[-1], [], []
            elif turn.role == "call":
                called = turn.text
            elif turn.role == "result":
                results += [] if called == "ToolSearch" else [turn.text]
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
        if verb == "ask":
            return question_call(request)
        if verb == "create":
            return shell_call(request, f"touch {rest}")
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
