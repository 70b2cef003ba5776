"""Keeps the person's comments with their lines, which move as the agent goes on editing."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from panepal.git.diffs import DiffLine
from panepal.tasks.model import Comment
from panepal.window.review.document import Document, number_of

# A shorter line, such as a closing brace, could be any of many.
_SHORTEST_TELLING_LINE = 4


def blank_comment(path: str, line: DiffLine) -> Comment:
    return Comment(path, number_of(line), "", line.sign == "-", line.text)


def by_row(document: Document, comments: Iterable[Comment]) -> Mapping[int, Sequence[Comment]]:
    """One whose line is not shown stands under its file's heading, or else at the end."""
    rows = defaultdict(list)
    for comment in comments:
        file = document.file_named(comment.path)
        found = _find(document, comment)
        rows[found[0] if found else document.starts[-1 if file is None else file]].append(comment)
    return dict(rows)


def edits_for(
    document: Document, stored: Sequence[Comment], wanted: Iterable[Comment]
) -> list[Comment]:
    """What to set so that the wanted comments are stored, under their lines' present numbers."""
    places: dict[Comment, Comment] = {}
    for comment in wanted:
        if not comment.is_on_removed_line and (found := _find(document, comment)):
            comment = replace(comment, line=number_of(found[1]))
        if other := places.get(_place(comment)):  # A line holds only one, and none may be lost.
            comment = replace(comment, text=f"{other.text}\n{comment.text}")
        places[_place(comment)] = comment
    removals = [_place(one) for one in stored if _place(one) not in places]
    return [one for one in places.values() if one not in stored] + removals


def _place(comment: Comment) -> Comment:
    return replace(comment, text="", code="")


def _find(document: Document, comment: Comment) -> tuple[int, DiffLine] | None:
    if (file := document.file_named(comment.path)) is None:
        return None
    lines = document.lines_of(file, removed=comment.is_on_removed_line)
    same = []
    for index, line in lines:
        if number_of(line) == comment.line and comment.code in (line.text, ""):
            return index, line
        if line.text == comment.code:
            same.append((index, line))
    is_certain = len(same) == 1 and len(comment.code.strip()) >= _SHORTEST_TELLING_LINE
    return same[0] if is_certain else None
