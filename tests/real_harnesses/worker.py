"""A scripted model for turns. It takes its orders from the last mail that it has seen."""

import re
from threading import Event

from tests.real_harnesses.model_apis import Request, Say
from tests.real_harnesses.script import mcp_call, with_mail_after_its_prompt

_ORDER = re.compile(r'body\\*": ?\\*"(\w+) (\w+)')


class Worker:
    """The orders, each with one word:

    - `answer WORD`: says the word
    - `think WORD`: says nothing until `go_on` is set, and then the word
    - `talk WORD`: begins an answer, and ends it when `go_on` is set
    - `work WORD`: waits for `go_on`, reads a file, and says the word
    - `toil WORD`: the same, but reads the file three times
    - `send WORD`: sends the word to the agent `bob` with the tool
    """

    def __init__(self, project):
        self.file = project / "notes.txt"
        self.go_on = Event()
        self.refusal = self.refusal_after_step = None

    def __call__(self, request: Request):
        if self.refusal:
            return self.refusal
        order, steps, must_fetch = ("answer", "nothing"), 0, False
        for turn in with_mail_after_its_prompt(request.without_searches):
            must_fetch |= turn.role == "user" and "panepal: mail from" in turn.text
            if found := _ORDER.findall(turn.text):
                order = next((one for one in reversed(found) if one[0] != "Continue"), order)
                steps, must_fetch = 0, False
            elif turn.role == "result":
                steps += 1
        if must_fetch:
            return mcp_call(request, "panepal", "check_messages")
        return self._obey(request, *order, steps)

    def _obey(self, request, verb, word, steps):
        if verb in ("think", "work", "toil") and not steps:
            self.go_on.wait(300)
        if steps < {"work": 1, "toil": 3}.get(verb, 0):
            return self._read_file(request)
        if verb == "send" and not steps:
            return mcp_call(request, "panepal", "send_message", body=word, to="bob")
        if steps and self.refusal_after_step:
            return self.refusal_after_step
        return Say(f"The word is {word}.", until=self.go_on if verb == "talk" else None)

    def _read_file(self, request):
        self.file.write_text("Notes\n")
        return request.harness.read_call(request, self.file)
