"""What a harness's hooks run: `python -I -S hook_client.py SOCKET`.

It passes the payload to the host and prints the answer. The harness waits for this after every tool
call, so it imports only modules that are written in C. `protocol.py` describes the frames.
"""

import sys
from _signal import alarm  # type: ignore[import-not-found]
from _socket import AF_UNIX, socket
from binascii import b2a_base64
from posix import _exit

_GIVE_UP_AFTER = 2
_LARGEST_PAYLOAD = 2 << 20
_HEADER_SIZE = 5
_REQUEST = b'{"version":3,"verb":"hook","stream":true,"arguments":{"payload":"%s"}}'


def main(path: str) -> None:
    alarm(_GIVE_UP_AFTER)
    payload = sys.stdin.buffer.read()
    if len(payload) > _LARGEST_PAYLOAD:
        return
    request = _REQUEST % b2a_base64(payload, newline=False)
    host = socket(AF_UNIX)
    host.connect(path)
    host.sendall(b"C" + len(request).to_bytes(4) + request)
    answer = b""
    while len(answer) < (end := _HEADER_SIZE + int.from_bytes(answer[1:_HEADER_SIZE])):
        if not (more := host.recv(1 << 20)):
            return
        answer += more
    if answer.startswith(b"B"):
        sys.stdout.buffer.write(answer[_HEADER_SIZE:end])


if __name__ == "__main__":
    main(sys.argv[1])
    sys.stdout.buffer.flush()
    _exit(0)  # An orderly exit takes a tenth of the whole time.
