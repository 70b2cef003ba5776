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
    """The index of its file and its line, unless that is not shown or could be one of several.

    For a range, that is its first line.
    """
    paths = ((one.stat.path, one.stat.old_path) for one in files)
    index = next((index for index, names in enumerate(paths) if comment.path in names), None)
    if index is None:
        return None
    signs = "-" if comment.is_on_removed_line else "+ "
    code = comment.code.partition("\n")[0]
    same = []
    for line in (one for one in files[index].lines if one.sign in signs):
        if number_of(line) == comment.line and (code == line.text or not comment.code):
            return index, line
        if line.text == code:
            same.append(line)
    is_certain = len(same) == 1 and len(code.strip()) >= _SHORTEST_DISTINCT_LINE
    if not is_certain or _is_between_hunks(files[index], comment, code):
        return None
    return index, same[0]


def _is_between_hunks(file: FileDiff, comment: Comment, code: str) -> bool:
    """A line there can be commented on too, and must not be taken for one like it in a hunk."""
    texts = [] if comment.is_on_removed_line else file.new_lines()
    return texts[comment.line - 1 : comment.line] == [code]


def find_end(file: FileDiff, comment: Comment, first: DiffLine) -> int:
    """The number that its last line has now. Lines may have come or gone within a range."""
    start = number_of(first)
    if not comment.end_line:
        return start
    expected = start + comment.end_line - comment.line
    signs = "-" if comment.is_on_removed_line else "+ "
    code = comment.code.partition("\n")[2]
    if len(code.strip()) < _SHORTEST_DISTINCT_LINE:
        return expected
    same = (number_of(one) for one in file.lines if one.sign in signs and one.text == code)
    later = (number for number in same if number > start)
    return min(later, key=lambda number: abs(number - expected), default=expected)


def edits_for(
    files: Sequence[FileDiff], stored: Sequence[Comment], wanted: Iterable[Comment]
) -> list[Comment]:
    """What to set so that the wanted comments are stored, under their lines' present numbers."""
    places: dict[Comment, Comment] = {}
    for comment in wanted:
        if not comment.is_on_removed_line and (found := find_line(files, comment)):
            end = comment.end_line and find_end(files[found[0]], comment, found[1])
            comment = replace(comment, line=number_of(found[1]), end_line=end)
        if other := places.get(_place(comment)):  # A line holds only one, and none may be lost.
            comment = replace(comment, text=f"{other.text}\n{comment.text}")
        places[_place(comment)] = comment
    removals = [_place(one) for one in stored if _place(one) not in places]
    return [one for one in places.values() if one not in stored] + removals


def _place(comment: Comment) -> Comment:
    return replace(comment, text="", code="", test=None, end_line=None)
