"""Takes a deleted text out of the messages of a task's commits that have not landed."""

from collections.abc import Callable

from panepal.git.command import Git

_MOST_SEARCHED = 1000


def redact_commits(
    project: Git, work: Git | None, task: str, branch: str, redact: Callable[[str], str]
) -> bool:
    """Returns whether any had it. Their files stay as they are."""
    patterns = (f"refs/panepal/**/{task}*", f"refs/heads/{branch}")
    refs = project.lines("for-each-ref", "--format=%(refname)", *patterns)
    if work and not work.branch():
        refs.append("HEAD")
    git = (work or project).without_hooks()
    published = ("--not", "--exclude", branch, "--branches", "--remotes", "--tags")
    has_changed = False
    for ref in refs:
        old = git.run("rev-parse", "--verify", ref)
        copies: dict[str, str] = {}
        for commit in git.lines("rev-list", "--reverse", "--topo-order", old, *published):
            if copy := _redacted_copy(git, commit, copies, redact):
                copies[commit] = copy
        if old in copies:
            git.run("update-ref", ref, copies[old], old)
            git.attempt("reflog", "expire", "--expire=now", ref)
            has_changed = True
    if work and has_changed:
        # A worktree keeps each commit's subject in its reflog, and the last message in a file.
        work.attempt("reflog", "expire", "--expire=now", "HEAD")
        work.git_path("COMMIT_EDITMSG").unlink(missing_ok=True)
    return has_changed


def commits_with(project: Git, has_text: Callable[[str], bool]) -> list[str]:
    options = ("-z", "--no-show-signature", f"--max-count={_MOST_SEARCHED}", "--format=%h %B")
    found = (project.find("log", *options, "--all") or "").split("\0")
    return [one.partition(" ")[0] for one in found if has_text(one.partition(" ")[2])]


def _redacted_copy(
    git: Git, commit: str, copies: dict[str, str], redact: Callable[[str], str]
) -> str | None:
    headers, _, message = git.run("cat-file", "commit", commit).partition("\n\n")
    fields = [line.split(" ", 1) for line in headers.split("\n")]
    has_new_parent = any(name == "parent" and value in copies for name, value in fields)
    if redact(message) == message and not has_new_parent:
        return None
    # A signature would no longer fit, and so is left out.
    kept = "".join(
        f"{name} {copies.get(value, value)}\n"
        for name, value in fields
        if name in ("tree", "parent", "author", "committer", "encoding")
    )
    content = f"{kept}\n{redact(message)}\n"
    return git.run("hash-object", "-t", "commit", "-w", "--stdin", input=content)
