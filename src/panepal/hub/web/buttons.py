"""The host's messages name commands. With --control, the console has a button for most."""

import re

_BUTTONS = {
    "cancel": "Cancel the task",
    "check": "Run the check",
    "discard": "Discard",
    "handoff": "Hand over",
    "interrupt": "Interrupt",
    "merge": "Merge",
    "restart": "Restart",
    "resume": "Resume",
    "unpause": "Unpause",
}
_PHRASES = {
    r"run 'panepal merge \w+ --ask-agent'": "press “Ask the agent to resolve it”",
    r"Run 'panepal comment \w+ --send'": "Send them first",
    r"with 'panepal merge \w+ --into BRANCH'": "beside “Merge”",
    r"with 'panepal check \w+'": "with “Run the check”",
    r"with 'panepal (?:log|diff) \w+'": "on its page",
    r"'panepal (?:tasks|log(?: \w+)?)'": "Tasks",
    r"Add --(?:in|ex)clude PATH to .*\.": "Tick those that should land, and merge again.",
    r"merge with --no-check": "tick “Merge without the check”",
    r"--merge needs a check or a review\. Add --review HARNESS": (
        "Merging by itself needs a check or a review. Choose a reviewer"
    ),
    r"Leave out --after": "Choose another time under “When”",
    r"Leave out --model": "Leave “Model” empty",
    r"Correct --model": "Correct “Model”",
    r"--into (?=\S+:)": "The branch ",
    r", or use another --channel": "",
    r", or run 'panepal attach'": "",
    r"with 'panepal resume' or 'panepal restart [^']*'": "with “Resume” or “Restart”",
    r"To undo that, run: panepal rewind \w+ u(\d+)": r"To undo that, choose “Before rewind \1”.",
    r"--worktree needs": "A worktree needs",
    r"Add --worktree": "Tick “In its own worktree”",
    r"--model and arguments": "A model and arguments",
    r"--from (?=\S+:)": "The branch ",
    r"add --from BRANCH": "name one under “More”",
    r"See 'panepal ls'": "See Agents",
    r"Try --squash": "Tick “Squash”",
    r"with --pr\b": "with “Pull request”",
    r"Run panepal in a terminal to review them, or pass --trust": "Review them under Tasks",
}
_RUN = re.compile(rf"(?:(?P<first>Run)|run) 'panepal (?P<command>{'|'.join(_BUTTONS)})\b[^']*'")


def with_buttons(text: str) -> str:
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)
    return _RUN.sub(
        lambda run: f"{'Press' if run['first'] else 'press'} “{_BUTTONS[run['command']]}”", text
    )
