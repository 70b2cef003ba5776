"""The person's comments on a change, as one message."""

from collections.abc import Sequence

from panepal.tasks.record import Comment
from panepal.text import one_line


def as_message(comments: Sequence[Comment]) -> str:
    """It is sent as the person, so the agent's own paths and code are kept to one quoted line."""
    parts = ["Comments on your change. Address each one, then answer this request."]
    for comment in sorted(comments, key=lambda one: (one.path, one.line)):
        place = f"{one_line(comment.path)}:{comment.line}"
        removed = " (a line that you removed)" * comment.is_on_removed_line
        code = f"\n> {one_line(comment.code.strip(), 160)}" if comment.code.strip() else ""
        parts.append(f"{place}{removed}{code}\n{comment.text.strip()}")
    return "\n\n".join(parts)
