"""Installs Buildah, and makes a base with debootstrap, so that no image has to be pulled."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.debian import install_missing

BASE_FILES = Path(__file__).resolve().parents[2] / ".tools" / "debian-bookworm.tar"


def main():
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("debootstrap needs root on Linux. Run this as root, such as in a virtual machine.")
    packages = {name: name for name in ("buildah", "curl", "debootstrap")} | {"ip": "iproute2"}
    if missing := install_missing(packages):
        sys.exit(f"The container's test needs {', '.join(missing)}. Install that first.")
    if BASE_FILES.exists():
        return
    root = BASE_FILES.with_suffix(".files")
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    print("Making a base with debootstrap.", flush=True)
    bootstrap = ["debootstrap", "--variant=minbase", "bookworm", root]
    subprocess.run(bootstrap, check=True, stdout=subprocess.DEVNULL)
    partial = BASE_FILES.with_suffix(".partial")
    left_out = ("var/cache/apt/archives/*.deb", "var/lib/apt/lists/*_*", "usr/share/doc/*")
    excludes = [f"--exclude=./{pattern}" for pattern in left_out]
    subprocess.run(["tar", "-C", root, *excludes, "-cf", partial, "."], check=True)
    partial.rename(BASE_FILES)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
