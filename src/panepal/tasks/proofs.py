"""Proves findings: lays a test over the writer's content in the scratch checkout, and runs it."""

import asyncio
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from panepal.config.settings import TaskSettings
from panepal.errors import BadInput
from panepal.git import changes
from panepal.git.command import Git
from panepal.tasks import events, model, snapshots
from panepal.tasks.findings import repeats
from panepal.tasks.job import Job, Outcome
from panepal.tasks.model import AddedTest, FileVersion, Finding, Proof
from panepal.tasks.scratch import open_scratch
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree, Repository

_CONTROLS = 3
_LARGEST_TEST = 1_000_000
_FOLDER_OF_TESTS = re.compile(r"(?i)(.*[\W_])?(tests?|testing|specs?|e2e)([\W_].*)?|t")
_NAME_OF_A_TEST = re.compile(
    r"(?i:(\A|[\W_])(tests?|specs?)([\W_\d]|\Z))|(\A[tT]est[A-Z])|(Tests?|Spec)\.\w+\Z"
)
# These change how other tests run.
_SHARED_BY_TESTS = re.compile(
    r"(?i)(conftest|__init__|(test|spec|rails)_helper|helpers?|utils?|common|setup(_?tests)?)\.\w+|.*\.(toml|ini|cfg)"
    r"|.*\.(config|setup)\.\w+|\..*"
)


def is_test_path(path: str) -> bool:
    *folders, name = path.split("/")
    is_among_tests = any(map(_FOLDER_OF_TESTS.fullmatch, folders)) or _NAME_OF_A_TEST.search(name)
    is_hidden = any(folder.startswith(".") for folder in folders)
    return bool(is_among_tests) and not (is_hidden or _SHARED_BY_TESTS.fullmatch(name))


def _is_surely_a_test(path: str) -> bool:
    """Further down among the tests, a file may be what they share."""
    folder, _, name = path.rpartition("/")
    is_clear = _NAME_OF_A_TEST.search(name) or _FOLDER_OF_TESTS.fullmatch(os.path.basename(folder))
    return bool(is_clear) and is_test_path(path)


def only_adds_lines(old: bytes, new: bytes) -> bool:
    remaining = iter(new.splitlines())
    return all(line in remaining for line in old.splitlines())


def path_inside(folder: Path, given: str) -> str | None:
    """From the folder's root, with links followed. None if it leads out of it."""
    root = Path(os.path.realpath(folder))
    real = Path(os.path.realpath(root / given)) if "\0" not in given else root
    is_inside = real != root and real.is_relative_to(root)
    return str(real.relative_to(root)) if is_inside else None


def take_test(
    worktree: OpenWorktree, tree: str, folder: Path, given: str, known: Sequence[Finding]
) -> AddedTest:
    """Keep that file of `folder`, if it adds to the tests in `tree` and changes nothing else."""
    path = path_inside(folder, given)
    if path is None or ".git" in path.lower().split("/"):
        raise BadInput(f"The test {given} is outside {folder}. Give its path from there.")
    file = folder / path
    if not file.is_file():
        raise BadInput(f"There is no file {path} in {folder}. Write the test first.")
    if file.stat().st_size > _LARGEST_TEST:
        raise BadInput(f"The test {path} is over 1 MB. Make it smaller.")
    if not is_test_path(path):
        raise BadInput(
            f"{path} is not a test. Put the test in a file of its own, in the folder of the tests "
            "or with 'test' in its name."
        )
    git = snapshots.with_store(worktree.git, worktree.store)
    blob = git.run("hash-object", "-w", f"--path={path}", "--", str(file))
    version = FileVersion("100755" if os.access(file, os.X_OK) else "100644", blob)
    for test in (finding.proving_test for finding in known):
        if test and (test.path, test.file.blob) == (path, blob):
            return test
    old = _version_in(git, tree, path)
    if old is None and git.succeeds("check-ignore", "--quiet", "--", f"./{path}"):
        raise BadInput(f"git ignores {path}, so it could not land. Give the test another name.")
    if old and not _is_surely_a_test(path):
        raise BadInput(f"Other tests may depend on {path}. Put yours in a new file.")
    if old and old.blob == blob:
        raise BadInput(f"{path} is as the writer has it, so it adds no test. Add one that fails.")
    if old and not only_adds_lines(_content(git, old.blob), _content(git, blob)):
        raise BadInput(
            f"{path} changes or removes lines of the writer's. Only add to it, or use a new file."
        )
    return AddedTest(path, version, old)


async def prove(work: Work, stage: model.Proving) -> events.Tested:
    """A test that fails goes into the writer's folder, and so becomes a part of the change."""
    earlier = work.attempt.review.findings

    def mark(bench: _Bench, finding: Finding) -> Finding:
        if (test := finding.comment.test) is None:
            return finding
        was_proved = any(one.proving_test and repeats(finding.comment, one) for one in earlier)
        finding = replace(finding, tree=bench.tree)
        if trouble := bench.trouble(test):
            proof = Proof.REPRODUCED if was_proved else None
            return replace(finding, proof=proof, output=trouble)
        if output := bench.failure_of(test):
            return replace(finding, proof=Proof.REPRODUCED, output=output)
        return replace(finding, proof=Proof.FIXED if was_proved else Proof.NOT_REPRODUCED)

    tested = await _on_bench(work, stage.tree, stage.asking.findings, mark)
    tests = [test for finding in tested if (test := finding.proving_test)]
    tree = (await work.look()).change.tree
    await asyncio.to_thread(_give_to_writer, work.live.open_worktree(work.environ), tree, tests)
    await work.note_own_change()
    return events.Tested(tested, work.facts)


async def retest(work: Work) -> events.Tested:
    """Each test is run as it was written, whatever the writer has made of it."""

    def mark(bench: _Bench, finding: Finding) -> Finding:
        if (test := finding.proving_test) is None:
            return finding
        version = _version_in(bench.git, bench.tree, test.path)
        before = finding
        if version and version.blob == test.file.blob:
            finding = replace(finding, test_change=None)
        else:
            is_removed = version in (None, test.replaces)
            finding = replace(finding, test_change="removed" if is_removed else "edited")
        is_overruled = before.proof is Proof.REPRODUCED and not before.is_open
        if finding == before and (
            is_overruled or (finding.tree == bench.tree and not finding.is_open)
        ):
            return finding
        finding = replace(finding, tree=bench.tree)
        if output := bench.failure_of(test):
            return replace(finding, proof=Proof.REPRODUCED, output=output, is_open=True)
        is_news = before.is_open or finding.test_change != before.test_change
        return replace(finding, proof=Proof.FIXED, is_open=is_news and bool(finding.test_change))

    return events.Tested(
        await _on_bench(work, None, work.attempt.review.findings, mark), work.facts
    )


@dataclass
class _Bench:
    repository: Repository
    worktree: OpenWorktree
    git: Git
    """It reads and writes the task's store."""
    settings: TaskSettings
    job: Job
    base: str
    tree: str
    failing: Sequence[AddedTest]
    """The tests of the open findings. They are left out, so that each test speaks for itself."""
    _baseline: Outcome | None = None

    def trouble(self, test: AddedTest) -> str | None:
        """Why a failure would prove nothing."""
        if not (self.settings.check or self.settings.check_file):
            return "The project has no check to run it with."
        if self._baseline is None:
            self._baseline = self._run(self.settings, None)
        if not self._baseline.passed:
            return f"The check fails in a clean checkout without the test.\n{self._baseline.output}"
        if not self.settings.check_file:
            return None
        output = None
        for path in self._tests_like(test):
            passed, output = self._run(self._settings_for(path), None)
            if passed:
                return None
        return None if output is None else f"check_file fails on older tests too.\n{output}"

    def _tests_like(self, test: AddedTest) -> list[str]:
        """A few of the target's, with those in the same folder first."""
        folder, suffix = os.path.dirname(test.path), os.path.splitext(test.path)[1]
        of_target, of_writer = (
            set(self.git.paths("ls-tree", "-r", "-z", "--name-only", tree))
            for tree in (self.base, self.tree)
        )
        alike = [one for one in of_target & of_writer if one.endswith(suffix) and one != test.path]
        tests = filter(_is_surely_a_test, alike)
        return sorted(tests, key=lambda one: (os.path.dirname(one) != folder, one))[:_CONTROLS]

    def _settings_for(self, path: str) -> TaskSettings:
        if not self.settings.check_file:
            return self.settings
        word = shlex.quote(f"./{path}" if path.startswith("-") else path)
        return replace(self.settings, check=f"{self.settings.check_file} {word}")

    def failure_of(self, test: AddedTest) -> str | None:
        """Its output, if it fails twice. A flaky check must not count against the writer."""
        settings = self._settings_for(test.path)
        if not settings.check:
            return "The project no longer has a check to run it with."
        if self._run(settings, test).passed or (second := self._run(settings, test)).passed:
            return None
        return second.output or "(It printed nothing.)"

    def _run(self, settings: TaskSettings, test: AddedTest | None) -> Outcome:
        files: dict[str, FileVersion | None] = {
            one.path: one.replaces
            for one in reversed(self.failing)
            if (present := _version_in(self.git, self.tree, one.path))
            if present.blob == one.file.blob
        }
        if test:
            files[test.path] = test.file
        with snapshots.copy_of_index(self.git) as private:
            _read_with(private, self.tree, files)
            commit = changes.commit_tree(private, private.run("write-tree"), [self.base])
        worktree = self.worktree
        folder = worktree.git.folder
        with open_scratch(self.repository, settings, self.job, folder, [worktree.store]) as scratch:
            scratch.begin(worktree.target or "main", self.base)
            return scratch.check(commit)


async def _on_bench(
    work: Work,
    tree: str | None,
    findings: Sequence[Finding],
    mark: Callable[[_Bench, Finding], Finding],
) -> tuple[Finding, ...]:
    settings = await work.board.settings_for(work.attempt, work.environ)
    change = (await work.look()).change
    worktree = work.live.open_worktree(work.environ)
    open_findings = work.attempt.review.open_findings
    failing = [test for finding in open_findings if (test := finding.proving_test)]
    # The user's own tests are in the folder from the start.
    failing += [test for one in findings if not one.proof and (test := one.comment.test)]
    with work.job() as job:

        def mark_all() -> tuple[Finding, ...]:
            git = snapshots.with_store(job.own(worktree.git), worktree.store)
            content = change.base, tree or change.tree
            bench = _Bench(work.repository, worktree, git, settings, job, *content, failing)
            return tuple(mark(bench, finding) for finding in findings)

        return await work.run(job, mark_all)


def _give_to_writer(worktree: OpenWorktree, tree: str, tests: Sequence[AddedTest]) -> None:
    """A file that the writer has changed meanwhile stays as it is."""
    git = snapshots.with_store(worktree.git, worktree.store)
    files = {
        test.path: test.file
        for test in tests
        if _version_in(git, tree, test.path) == test.replaces
        if test.replaces or not os.path.lexists(git.folder / test.path)
    }
    if files:
        with snapshots.copy_of_index(git) as private:
            _read_with(private, tree, files)
            private.run("checkout-index", "--force", "--", *files)


def _read_with(private: Git, tree: str, files: Mapping[str, FileVersion | None]) -> None:
    private.run("read-tree", tree)
    gone = FileVersion("0", "0" * len(tree))
    versions = ((path, version or gone) for path, version in files.items())
    entries = "".join(f"{one.mode} {one.blob}\t{path}\0" for path, one in versions)
    private.run("update-index", "-z", "--index-info", input=entries)


def _version_in(git: Git, tree: str, path: str) -> FileVersion | None:
    for entry in git.paths("--literal-pathspecs", "ls-tree", "-z", tree, "--", path):
        mode, _, blob = entry.partition("\t")[0].split()
        return FileVersion(mode, blob)
    return None


def _content(git: Git, blob: str) -> bytes:
    return git.attempt("cat-file", "blob", blob).stdout
