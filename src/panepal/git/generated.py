"""Which files a tool has written, so that a review can fold them."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from panepal.git.command import Git, nul_list

_LOCK_FILES = {
    *("bun.lockb", "go.sum", "go.work.sum", "npm-shrinkwrap.json", "Package.resolved"),
    *("pnpm-lock.yaml", "conda-lock.yml", "pylock.toml", "Manifest.toml", "cabal.project.freeze"),
}
_ENDINGS = (
    *(".lock", "-lock.json", ".lock.json", ".lock.hcl", ".lockfile"),
    *(".min.js", ".min.css", ".js.map", ".css.map"),
    *(".pb.go", ".pb.cc", ".pb.h", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py"),
    *(".g.dart", ".freezed.dart", ".Designer.cs"),
)


def generated_among(git: Git, paths: Sequence[str]) -> set[str]:
    """`linguist-generated` in `.gitattributes` decides, either way. Without it, the name does."""
    if not paths:
        return set()
    found = git.paths("check-attr", "-z", "--stdin", "linguist-generated", input=nul_list(paths))
    return {
        path for path, value in zip(found[::3], found[2::3], strict=True) if _decide(path, value)
    }


def _decide(path: str, attribute: str) -> bool:
    if attribute != "unspecified":
        return attribute not in ("unset", "false")
    name = PurePosixPath(path).name
    return name in _LOCK_FILES or name.endswith(_ENDINGS)
