"""Fits panepal's arguments to the user's own, where one would cancel the other."""


def join_flag(flag: str, ours: list[str], *users: list[str]) -> None:
    """Moves the user's value of a flag into ours, for a harness that takes only the last."""
    if flag not in ours[:-1]:
        return
    if values := [value for words in users for value in take_flag(flag, words)]:
        at = ours.index(flag) + 1
        ours[at] = f"{ours[at]}\n\n{values[-1]}"


def take_flag(flag: str, words: list[str]) -> list[str]:
    """Removes each `flag VALUE` and `flag=VALUE` before any `--`, and returns the values."""
    values = []
    at = 0
    while at < len(words) and words[at] != "--":
        if words[at].startswith(f"{flag}="):
            values.append(words.pop(at).partition("=")[2])
        elif words[at] == flag and at + 1 < len(words):
            values.append(words[at + 1])
            del words[at : at + 2]
        else:
            at += 1
    return values
