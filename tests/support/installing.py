import fcntl
import shutil


def install_once(folder, install):
    """Call `install` unless it has filled the folder before. Other test processes wait for it."""
    folder.parent.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install()
            (folder / "installed").touch()
