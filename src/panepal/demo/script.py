"""What the demo's agents say. No model is involved."""

from dataclasses import dataclass

from panepal.demo import TASK
from panepal.names import HUMAN

_DRAFT = """Here is a first draft. Please review it.

```python
def slugify(title):
    s = title.lower()
    return s.replace(" ", "-")
```"""
_FINDINGS = """Two findings:

1. `"Hello, world!"` keeps its **punctuation**.
2. Two spaces in a row give `--`."""
_FIXED = """Both are fixed:

```python
def slugify(title):
    s = title.lower()
    w = re.findall(r"\\w+", s)
    return "-".join(w)
```"""
_APPROVED = "Approved: all my cases pass."
_DONE = "`slugify` is written and reviewed. Now you try: write `@ada hello` below."


@dataclass(frozen=True)
class Turn:
    work: str
    to: str
    body: str


_STORY = {
    ("ada", TASK): Turn("Writing slugify", "bob", _DRAFT),
    ("bob", _DRAFT): Turn("Trying edge cases", "ada", _FINDINGS),
    ("ada", _FINDINGS): Turn("Fixing both findings", "bob", _FIXED),
    ("bob", _FIXED): Turn("Trying the cases again", "ada", _APPROVED),
    ("ada", _APPROVED): Turn("Summing up", HUMAN, _DONE),
}


def turn_for(name: str, sender: str, body: str) -> Turn | None:
    if turn := _STORY.get((name, body)):
        return turn
    if sender != HUMAN or body == TASK:
        return None
    return Turn("Answering you", HUMAN, small_talk(name, body))


def small_talk(name: str, heard: str) -> str:
    words = heard.split()
    quote = " ".join(words[:20]) + ("…" if len(words) > 20 else "")
    return (
        f"You said “{quote}”. I am {name}, a script with no model, so that is all I can make of "
        "it. For real agents, run `panepal claude codex`."
    )
