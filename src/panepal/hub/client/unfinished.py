"""What was left undone when the link stayed down. It is on disk, for the next command to finish."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from panepal.paths import write_private_file
from panepal.project_homes import trusted_path
from panepal.text import encode_json

# After this long, the same words are taken to be a new message.
_RESEND_SECONDS = 3600


class Unfinished:
    def __init__(self, home: Path, address: str) -> None:
        self._folder = trusted_path(home, "hub") / "unfinished.v1" / address

    def keep_receipt(self, ids: Sequence[str]) -> None:
        path = self._folder / f"{os.urandom(8).hex()}.read"
        write_private_file(path, json.dumps(list(ids)).encode())

    def receipts(self) -> Iterator[list[str]]:
        """Each is forgotten once the loop over them has dealt with it."""
        for path in self._folder.glob("*.read"):
            try:
                ids = json.loads(path.read_bytes())
            except (FileNotFoundError, ValueError):
                ids = []
            yield ids
            path.unlink(missing_ok=True)

    def send_in_doubt(self, content: object) -> "SendInDoubt":
        return SendInDoubt(self._folder / f"{sha256(encode_json(content)).hexdigest()}.key")


class SendInDoubt:
    """The key of a send that may have arrived. Sending the same again uses the same key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.key = f"hub-{os.urandom(16).hex()}"
        self.is_repeat = False
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime < _RESEND_SECONDS:
                self.key = path.read_text()
                self.is_repeat = True

    def keep(self) -> None:
        write_private_file(self._path, self.key.encode())

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
