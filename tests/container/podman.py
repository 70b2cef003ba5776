"""Carries out the manual's `podman` commands with Buildah, which needs no container engine.

`$CONTAINERS` is the folder for its images, volumes and logs. A command that does not build runs
in the caller's network, so a published port has to be the same on both sides.
"""

import argparse
import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.waiting import wait_for

BASE = "localhost/base"


def folder():
    return Path(os.environ["CONTAINERS"])


def buildah_argv(*words):
    storage = ["--root", folder() / "images", "--runroot", folder() / "run"]
    return ["buildah", *map(str, [*storage, "--storage-driver", "vfs", *words])]


def buildah(*words):
    return subprocess.check_output(buildah_argv(*words), text=True).strip()


def config_of(container):
    return json.loads(buildah("inspect", container))["Docker"]["config"]


def argv_in(container, command):
    mount = (folder() / f"{container}.mount").read_text()
    return buildah_argv("run", "--isolation", "chroot", "-v", mount, container, "--", *command)


def process_of(container):
    """The one that the image's entrypoint has started."""
    shell = psutil.Process(int((folder() / f"{container}.pid").read_text()))
    return next(one for one in shell.children(recursive=True) if one.name() == "panepal")


def build(words):
    # The package registries may be behind a proxy whose certificate only this machine trusts.
    trusted = f"{ssl.get_default_verify_paths().cafile}:/run/trusted.pem:ro"
    options = ["--isolation", "chroot", "--build-arg", f"BASE={BASE}", "-v", trusted]
    subprocess.run(buildah_argv("build", *options, *words), check=True, stdout=sys.stderr)


def run(words):
    parser = argparse.ArgumentParser()
    for flag in ("--rm", "-d"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--name", "--restart", "--entrypoint", "-p", "-v"):
        parser.add_argument(flag)
    parser.add_argument("image")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args(words)
    container = buildah("from", "--pull-never", "--name", args.name or "unnamed", args.image)
    config = config_of(container)
    if args.p:
        outside, inside = args.p.split(":")
        assert outside == inside
        assert f"{inside}/tcp" in config["ExposedPorts"]
    _attach_volume(container, *args.v.split(":"))
    entrypoint = [args.entrypoint] if args.entrypoint else config["Entrypoint"]
    argv = argv_in(container, [*entrypoint, *args.arguments])
    if args.d:
        _start(container, argv)
    else:
        subprocess.run(argv, check=True)
    if args.rm:
        remove([container])


def _attach_volume(container, name, path):
    """A new volume starts as a copy of the image's folder, with its owner."""
    volume = folder() / f"{name}.volume"
    if not volume.exists():
        subprocess.run(["cp", "-a", buildah("mount", container) + path, volume], check=True)
    # Buildah would otherwise mount a folder of its own over it.
    assert path in config_of(container)["Volumes"]
    buildah("config", "--volume", f"{path}-", container)
    (folder() / f"{container}.mount").write_text(f"{volume}:{path}")


def _start(container, argv):
    status = folder() / f"{container}.status"
    status.write_text("")
    with (folder() / f"{container}.log").open("w") as log:
        shell = subprocess.Popen(
            ["sh", "-c", '"$@"; echo $? > "$0"', status, *argv],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    (folder() / f"{container}.pid").write_text(str(shell.pid))


def execute(words):
    container, *command = words
    sys.exit(subprocess.run(argv_in(container, command)).returncode)


def check_health(words):
    _, container = words
    _, *command = config_of(container)["Healthcheck"]["Test"]
    execute([container, *command])


def stop(words):
    """Unlike Podman, this fails unless SIGTERM ends it with status 0."""
    (container,) = words
    process_of(container).terminate()
    status = folder() / f"{container}.status"
    sys.exit(int(wait_for(status.read_text, "the container to stop", 10)))


def remove(words):
    buildah("rm", *words)


COMMANDS = {
    "build": build,
    "run": run,
    "exec": execute,
    "healthcheck": check_health,
    "stop": stop,
    "rm": remove,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](sys.argv[2:])
