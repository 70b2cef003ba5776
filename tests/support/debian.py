"""Installs Debian's packages, on a machine where that needs no question."""

import os
import shutil
import subprocess


def install_missing(packages):
    """`packages` maps a program to the packages that bring it. Returns those still missing."""

    def missing():
        needed = (names for program, names in packages.items() if not shutil.which(program))
        return " ".join(needed).split()

    if missing() and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"])
        subprocess.run(
            ["apt-get", "install", "-qqy", "--no-install-recommends", *missing()],
            env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
        )
    return missing()
