"""Plays random git histories against real tasks. The arguments are the first and the last seed.

A user and three agents commit, amend, rebase, stash, rename, bump a submodule and write ignored
files. Tasks are merged, several at once, or discarded, and the host is killed at a random one of
its calls to git. Every piece of text that is written is unique, so it can be searched for.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from panepal.tasks.trash import STORE_IN_TRASH
from tests.support.command import PANEPAL, panepal
from tests.support.repository import add_submodule, commit, git, make_repository, write
from tests.support.waiting import wait_for

OPEN_TASKS = 3
# Each file in `uses` names a file in `defines`, as one module imports from another.
CHECK = 'for use in uses/*; do test -e "defines/$(head -n 1 "$use")" || exit 1; done'
# It counts the host's calls, and kills the host before or after the one that `kill-at` names.
GIT_THAT_KILLS = """#!/bin/sh
test -e {folder}/kill-at && test $PPID = "$(cat {folder}/host)" || exec {git} "$@"
echo >> {folder}/calls
read at when < {folder}/kill-at
test $(wc -l < {folder}/calls) -ge $at || exec {git} "$@"
rm {folder}/kill-at
test $when = during || {git} "$@"
kill -9 $PPID
test $when = after || exec {git} "$@"
"""


@dataclass
class Task:
    id: str
    folder: Path
    words: set[str] = field(default_factory=set)
    """What must be on the target once it is merged."""


class World:
    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        self.folder = folder
        self.shop = folder / "shop"
        self.home = Path(os.environ["PANEPAL_HOME"])
        self.log = [f"Seed {seed}"]
        self.counts = Counter()
        self.tasks = []
        self.written = set()
        self.withdrawn = set()
        self.bump = None
        self._set_up()

    def _set_up(self):
        self.shop.mkdir()
        make_repository(self.shop)
        add_submodule(self.shop, self.folder / "origin")
        files = {f"defines/d{number}": f"{self.word()}\n" for number in range(3)}
        settings = f"[tasks]\ncheck = {json.dumps(CHECK)}\n"
        commit(self.shop, files | {"uses/first": "d0\n", "panepal.toml": settings})
        write(self.home, {"harnesses/quiet.toml": 'command = ["cat"]'})
        script = GIT_THAT_KILLS.format(folder=self.folder, git=shutil.which("git"))
        write(self.folder, {"bin/git": script})
        (self.folder / "bin/git").chmod(0o755)
        self.environ = {**os.environ, "PATH": f"{self.folder}/bin:{os.environ['PATH']}"}

    def word(self, task=None):
        word = f"word{len(self.written):04}x"
        self.written.add(word)
        if task:
            task.words.add(word)
        return word

    def run(self, *words, check=True):
        return panepal(*words, cwd=self.shop, env=self.environ, check=check)

    def play(self, merges):
        for _ in range(merges):
            while len(self.tasks) < OPEN_TASKS:
                self.assign()
            for _ in range(self.random.randint(1, 3)):
                self.take(self.random.choice(AGENT_MOVES), self.random.choice(self.tasks))
            self.take(self.random.choice(USER_MOVES))
            if self.random.random() < 0.3:  # These two pass alone, and fail together.
                one, other = self.random.sample(self.tasks, 2)
                self.take(agent_renames, one)
                self.take(agent_uses, other)
            if self.random.random() < 0.2:
                self.take(user_amends_a_key_away)
            self.land()
        self.check_a_new_task_lands()
        self.check_nothing_is_lost()

    def take(self, move, *task):
        self.log.append(f"{move.__name__} {task[0].id if task else ''}")
        move(self, *task)

    def assign(self):
        said = self.run("assign", "quiet", "Work", "--worktree", "--trust", "--json").stdout
        task = json.loads(said)
        self.tasks.append(Task(task["id"], Path(task["folder"])))
        self.take(agent_adds, self.tasks[-1])
        self.take(agent_writes_an_ignored_file, self.tasks[-1])

    def land(self):
        chosen = self.random.sample(self.tasks, self.random.randint(1, OPEN_TASKS))
        ways = [["merge"]] * 5 + [
            ["merge", "--squash"],
            ["merge", "--ask-agent"],
            ["discard", "-y"],
        ]
        commands = [[*self.random.choice(ways), task.id] for task in chosen]
        before = self.users_work(), git(self.shop, "reflog", "--format=%H", "main").split()
        will_kill = self.random.random() < 0.4 and self.plan_kill(len(chosen))
        options = {"cwd": self.shop, "env": self.environ, "text": True}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        running = [subprocess.Popen([PANEPAL, *one], **options, **pipes) for one in commands]
        for command, process in zip(commands, running, strict=True):
            said = process.communicate(timeout=200)[1]
            self.log.append(f"{' '.join(command)}: {said.strip()}")
            assert "panepal failed with" not in said and "Traceback" not in said
            for outcome in ("check fails", "conflicts in", "uncommitted", "was replaced"):
                self.counts[outcome] += outcome in said
        (self.folder / "kill-at").unlink(missing_ok=True)
        if will_kill and self.host() != (self.folder / "host").read_text():
            self.let_the_next_host_finish()
        listed = self.list_tasks()
        assert self.users_work() == before[0]
        self.check_the_target(before[1])
        for task in chosen:
            self.follow_up(task, listed[task.id])

    def list_tasks(self):
        return {one["id"]: one for one in json.loads(self.run("tasks", "--json").stdout)}

    def host(self):
        status = self.run("status", "--json", check=False)
        return None if status.returncode else str(json.loads(status.stdout)["host_pid"])

    def plan_kill(self, merges):
        """Returns whether there is a host to kill."""
        self.run("resume", "--detach", check=False)
        if host := self.host():
            at, when = self.random.randint(1, 90 * merges), self.random.choice(["during", "after"])
            self.log.append(f"kill at {at} {when}")
            write(self.folder, {"host": host, "calls": "", "kill-at": f"{at} {when}\n"})
        return bool(host)

    def let_the_next_host_finish(self):
        """It repeats the merges. One that it has yet to begin must not overlap the next moves."""
        wait_for(
            lambda: all(one["stage"] != "landing" for one in self.list_tasks().values()),
            "the repeated merges",
        )
        self.run("stop", check=False)

    def follow_up(self, task, listed):
        if listed["state"] == "merged":
            landed = set(words_in(git(self.shop, "grep", "-h", "word", listed["commit"])))
            assert task.words <= landed, f"{task.id} landed without {task.words - landed}"
        elif listed["state"] != "discarded":
            if not (task.folder / ".git").exists():
                self.run("discard", "-y", task.id)  # The host was killed as it did this.
            else:
                if listed["would_conflict"]:
                    self.run("merge", "--ask-agent", task.id, check=False)
                resolve_conflicts(task.folder)
                return
        self.counts[listed["state"]] += 1
        self.tasks.remove(task)

    def users_work(self):
        """The lines that the user has staged, changed or left untracked."""
        diffs = [git(self.shop, "diff", "--ignore-submodules", *how) for how in ([], ["--cached"])]
        untracked = git(self.shop, "ls-files", "--others").split()
        files = {name: (self.shop / name).read_text() for name in untracked}
        return diffs, files, git(self.shop, "stash", "list", "--format=%H")

    def check_the_target(self, earlier):
        moves = git(self.shop, "reflog", "--format=%H", "main").split()
        for moved_to in moves[: len(moves) - len(earlier)]:
            with tempfile.TemporaryDirectory() as clean:
                archive = subprocess.check_output(["git", "-C", self.shop, "archive", moved_to])
                subprocess.run(["tar", "xC", clean], input=archive, check=True)
                assert subprocess.run(CHECK, shell=True, cwd=clean).returncode == 0, moved_to
        history = git(self.shop, "log", "--patch", "-m", "main")
        assert self.withdrawn.isdisjoint(words_in(history)), "What was amended away is back."
        assert "<<<<<<<" not in git(self.shop, "grep", "-h", "", "main")
        assert self.bump in (None, git(self.shop, "rev-parse", "main:vendor"))

    def check_a_new_task_lands(self):
        """No lock and no half-made state may be left in its way."""
        self.assign()
        self.run("merge", self.tasks[-1].id)

    def check_nothing_is_lost(self):
        stashes = git(self.shop, "stash", "list", "--format=%H").split()
        found = set(words_in(git(self.shop, "log", "--all", *stashes, "--patch", "-m")))
        found |= set(words_in(git(self.shop / "vendor", "log", "--patch")))
        for place in (self.shop, self.home / "trash", self.home / "worktrees"):
            for path in place.rglob("*"):
                if path.is_file() and {".git", STORE_IN_TRASH}.isdisjoint(path.parts):
                    found.update(words_in(path.read_text()))
        lost = self.written - self.withdrawn - found
        assert not lost, f"{lost} cannot be got back"
        git(self.shop, "fsck", "--full")


def words_in(text):
    return re.findall(r"word\d+x", text)


def append(path, word):
    with open(path, "a") as file:
        print(word, file=file)


def resolve_conflicts(folder):
    """Keeps both sides."""
    for path in folder.glob("*/*"):
        if path.is_file() and "<<<<<<<" in (text := path.read_text()):
            path.write_text(re.sub(r"(?m)^(<{7}|={7}|>{7}).*\n", "", text))
    git(folder, "add", "--all", "--", ".", ":!vendor")


def pick_define(world, folder):
    return world.random.choice(sorted(folder.glob("defines/*")))


def commit_all(folder, *options):
    git(folder, "add", "--all", "--", ".", ":!vendor")
    return git(folder, "commit", "-qm", "Work", "--allow-empty", *options, check=False)


def agent_adds(world, task):
    word = world.word(task)
    write(task.folder, {f"notes/{word}": f"{word}\n"})


def agent_edits(world, task):
    append(pick_define(world, task.folder), world.word(task))


def agent_uses(world, task):
    for define in sorted(task.folder.glob("defines/*")):
        word = world.word(task)
        write(task.folder, {f"uses/{word}": f"{define.name}\n{word}\n"})


def agent_renames(world, task):
    old = pick_define(world, task.folder)
    new = old.rename(old.with_name(f"d{len(world.log)}r"))
    for use in task.folder.glob("uses/*"):
        use.write_text(use.read_text().replace(f"{old.name}\n", f"{new.name}\n"))


def agent_writes_an_ignored_file(world, task):
    append(task.folder / "notes.log", world.word())


def agent_commits(world, task):
    agent_adds(world, task)
    commit_all(task.folder)


def agent_amends(world, task):
    agent_commits(world, task)
    agent_adds(world, task)
    commit_all(task.folder, "--amend")


def agent_catches_up(world, task):
    commit_all(task.folder)
    how = world.random.choice(["rebase", "merge"])
    git(task.folder, how, "-q", "main", check=False)
    git(task.folder, how, "--abort", check=False)


def agent_stashes(world, task):
    commit_all(task.folder)
    word = world.word()
    write(task.folder, {f"notes/{word}": f"{word}\n"})
    git(task.folder, "stash", "-q", "--include-untracked")


def agent_leaves_its_branch(world, task):
    commit_all(task.folder)
    how = world.random.choice([["--detach"], ["-c", f"own-{len(world.log)}"]])
    git(task.folder, "switch", "-q", *how)


def agent_updates_the_submodule(world, task):
    git(task.folder, "submodule", "update", "--no-fetch", check=False)


def user_commits(world, *paths):
    word = world.word()
    write(world.shop, {f"notes/{word}": f"{word}\n"})
    git(world.shop, "add", f"notes/{word}")
    git(world.shop, "commit", "-qm", f"Add note {len(world.log)}", f"notes/{word}", *paths)
    return word


def user_edits(world):
    path = pick_define(world, world.shop)
    append(path, world.word())
    user_commits(world, path)


def user_amends_a_key_away(world):
    """Agents start from the commit, or catch up with it, before it is withdrawn."""
    key = user_commits(world)
    if world.random.random() < 0.5:
        world.assign()
    else:
        world.take(agent_catches_up, world.random.choice(world.tasks))
    if world.random.random() < 0.5:
        git(world.shop, "rm", "-q", f"notes/{key}")
        git(world.shop, "commit", "-q", "--amend", "--no-edit", "--allow-empty", f"notes/{key}")
    else:
        git(world.shop, "rm", "-q", f"notes/{key}")
        git(world.shop, "reset", "-q", "--soft", "HEAD~")
    world.withdrawn.add(key)


def user_bumps_the_submodule(world):
    commit(world.shop / "vendor", {"notes.md": f"{world.word()}\n"})
    git(world.shop, "commit", "-qm", "Bump", "vendor")
    world.bump = git(world.shop, "rev-parse", "HEAD:vendor")


def user_leaves_work_uncommitted(world):
    name = world.random.choice(["tax.py", "notes.md", "draft.txt"])
    append(world.shop / name, world.word())
    if world.random.random() < 0.5:
        git(world.shop, "add", name)


def user_leaves_a_shared_file_uncommitted(world):
    append(pick_define(world, world.shop), world.word())


def user_stashes(world):
    git(world.shop, "stash", "-q")


AGENT_MOVES = [value for name, value in list(globals().items()) if name.startswith("agent_")]
USER_MOVES = [value for name, value in list(globals().items()) if name.startswith("user_")]


def simulate(seed, folder, merges=10):
    """Returns how often each outcome was seen. HOME and PANEPAL_HOME must be throw-away ones."""
    world = World(seed, folder)
    try:
        world.play(merges)
    except AssertionError as error:
        error.add_note("\n".join(world.log))
        raise
    finally:
        world.run("stop", check=False)
    return world.counts


def main(first=0, last=99):
    total = Counter()
    for name in [name for name in os.environ if name.startswith(("PANEPAL_", "XDG_CONFIG"))]:
        del os.environ[name]
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            home = Path(folder).resolve() / "user"
            home.mkdir()
            os.environ.update(HOME=str(home), PANEPAL_HOME=str(home / ".panepal"))
            total += simulate(seed, home.parent)
        print(f"Seed {seed} holds. So far: {dict(total)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
