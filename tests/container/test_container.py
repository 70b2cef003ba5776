"""Builds the image, and runs the commands of docs/hub.md as they are written there."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.container import podman
from tests.container.install import BASE_FILES
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.container, pytest.mark.timeout(1200)]

ROOT = Path(__file__).parents[2]


def documented_blocks():
    text = (ROOT / "docs/hub.md").read_text()
    section = text.partition("## Run it in a container")[2].partition("\n## ")[0]
    return re.findall(
        r"```sh\n(.*?)```", section.replace("hub.example.com", "localhost"), re.DOTALL
    )


@pytest.fixture
def containers(monkeypatch):
    """Puts `podman` on the PATH, with a base image."""
    folder = Path(tempfile.mkdtemp(dir="/var/tmp"))
    folder.chmod(0o755)
    monkeypatch.setenv("CONTAINERS", str(folder))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    program = f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -m tests.container.podman "$@"'
    (folder / "podman").write_text(f"#!/bin/sh\n{program}\n")
    (folder / "podman").chmod(0o755)
    base = podman.buildah("from", "scratch")
    podman.buildah("add", base, BASE_FILES, "/")
    for name in ("PIP_CERT", "SSL_CERT_FILE"):
        podman.buildah("config", "--env", f"{name}=/run/trusted.pem", base)
    podman.buildah("commit", "--quiet", "--rm", base, podman.BASE)
    yield folder
    with suppress(FileNotFoundError, StopIteration, psutil.Error):
        podman.process_of("hub").kill()
        wait_for((folder / "hub.status").read_text, "the container to end")
    shutil.rmtree(folder)


@pytest.fixture
def shell(containers, project):
    """Runs lines in a network of their own, since the hub listens on every address."""
    network = f"panepal-test-{os.getpid()}"

    def run(lines, check=True, **variables):
        done = subprocess.run(
            ["ip", "netns", "exec", network, "sh", "-ec", lines],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done

    subprocess.run(["ip", "netns", "add", network], check=True)
    run("ip link set lo up")
    yield run
    subprocess.run(["ip", "netns", "delete", network], check=True)


def test_a_machine_joins_over_tls_and_its_message_outlives_the_container(containers, shell):
    def wait_until_healthy():
        wait_for(
            lambda: shell("podman healthcheck run hub", check=False).returncode == 0,
            (containers / "hub.log").read_text,
        )

    first_start, join, log_in, replace = documented_blocks()
    build, _, start = first_start.partition("\n")
    subprocess.run(build, shell=True, cwd=ROOT, check=True)
    code = shell(start).stdout.split()[-1]
    wait_until_healthy()
    assert podman.process_of("hub").uids().effective == 10001
    shell(join.replace("CODE", code))
    certificate = shell("openssl x509 -in hub.pem -noout -text").stdout
    assert "TLS Web Server Authentication" in certificate
    assert "CA:TRUE" not in certificate
    first = podman.buildah("mount", "hub")
    megabytes = subprocess.check_output(["du", "-sm", first], text=True).split()[0]
    print(f"The image holds {megabytes} MiB, with a base of {BASE_FILES.stat().st_size >> 20}.")

    shell(replace)
    assert not Path(first).exists()
    wait_until_healthy()
    (message,) = map(json.loads, shell("panepal tail --json").stdout.splitlines())
    assert (message["sender"], message["body"]) == ("laptop", "Hello from the laptop")
    link = shell(log_in).stdout.strip()
    assert "Log in</button>" in shell('curl -sSf --cacert hub.pem "$LINK"', LINK=link).stdout

    shell("podman stop hub")
    assert (containers / "hub.log").read_text().splitlines()[-1].endswith("The hub has stopped.")
    assert "does not answer" in shell("podman healthcheck run hub", check=False).stderr
