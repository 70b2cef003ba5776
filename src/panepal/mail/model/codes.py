"""One-time codes that a user reads out or pastes. Only their hashes are stored."""

import base64
import os
import re
from hashlib import sha256


def new_code() -> str:
    return "-".join(re.findall("....", base64.b32encode(os.urandom(10)).decode().lower()))


def normalised(code: str) -> str:
    return re.sub(r"[\s-]", "", code.lower())


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
