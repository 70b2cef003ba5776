"""Keeps each comment with its line, as the agent continues to edit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from panepal.git.diffs import DiffLine, FileDiff
from panepal.tasks.model import Comment

# A shorter line, such as a closing brace, could be any of many.
_SHORTEST_DISTINCT_LINE = 4


def number_of(line: DiffLine) -> int:
    return (line.old if line.sign == "-" else line.new) or 0


def find_line(files: Sequence[FileDiff], comment: Comment) -> tuple[int, DiffLine] | None:
    """The index of its file and its line, unless that is not shown or could be one of several."""
    paths = ((one.stat.path, one.stat.old_path) for one in files)
    index = next((index for index, names in enumerate(paths) if comment.path in names), None)
    if index is None:
        return None
    signs = "-" if comment.is_on_removed_line else "+ "
    same = []
    for line in (one for one in files[index].lines if one.sign in signs):
        if number_of(line) == comment.line and comment.code in (line.text, ""):
            return index, line
        if line.text == comment.code:
            same.append(line)
    is_certain = len(same) == 1 and len(comment.code.strip()) >= _SHORTEST_DISTINCT_LINE
    return (index, same[0]) if is_certain else None


def edits_for(
    files: Sequence[FileDiff], stored: Sequence[Comment], wanted: Iterable[Comment]
) -> list[Comment]:
    """What to set so that the wanted comments are stored, under their lines' present numbers."""
    places: dict[Comment, Comment] = {}
    for comment in wanted:
        if not comment.is_on_removed_line and (found := find_line(files, comment)):
            comment = replace(comment, line=number_of(found[1]))
        if other := places.get(_place(comment)):  # A line holds only one, and none may be lost.
            comment = replace(comment, text=f"{other.text}\n{comment.text}")
        places[_place(comment)] = comment
    removals = [_place(one) for one in stored if _place(one) not in places]
    return [one for one in places.values() if one not in stored] + removals


def _place(comment: Comment) -> Comment:
    return replace(comment, text="", code="", test=None)
