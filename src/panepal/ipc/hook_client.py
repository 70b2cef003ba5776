"""What a harness's hooks run: `python -I -S hook_client.py SOCKET KEEPER_SOCKET NAME`.

It passes the payload to the host and prints the answer. If no host answers, it leaves the payload
with the keeper for the next one. The harness waits for this after every tool call, so it imports
only modules that are written in C. `protocol.py` and `keeper/wire.py` describe the frames.
"""

import marshal
import sys
from _signal import SIG_DFL, SIGALRM, alarm, signal  # type: ignore[import-not-found]
from _socket import AF_UNIX, socket
from binascii import b2a_base64
from posix import _exit

_GIVE_UP_AFTER = 2
_LARGEST_PAYLOAD = 2 << 20
_HEADER_SIZE = 5
_REQUEST = b'{"version":3,"verb":"hook","stream":true,"arguments":{"payload":"%s"}}'


def main(host_path: str, keeper_path: str, name: str) -> None:
    alarm(_GIVE_UP_AFTER)
    payload = sys.stdin.buffer.read()
    if len(payload) > _LARGEST_PAYLOAD:
        return
    try:
        signal(SIGALRM, _time_out)
        output = _ask_host(host_path, payload)
        signal(SIGALRM, SIG_DFL)
    except OSError:
        signal(SIGALRM, SIG_DFL)
        alarm(1)
        message = marshal.dumps(("hook", name, payload), 4)
        keeper = socket(AF_UNIX)
        keeper.connect(keeper_path)
        keeper.sendall(len(message).to_bytes(4) + b"\0" + message)
    else:
        sys.stdout.buffer.write(output)


def _time_out(*_: object) -> None:
    raise TimeoutError


def _ask_host(path: str, payload: bytes) -> bytes:
    request = _REQUEST % b2a_base64(payload, newline=False)
    host = socket(AF_UNIX)
    host.connect(path)
    host.sendall(b"C" + len(request).to_bytes(4) + request)
    answer = b""
    while len(answer) < (end := _HEADER_SIZE + int.from_bytes(answer[1:_HEADER_SIZE])):
        if not (more := host.recv(1 << 20)):
            raise ConnectionResetError
        answer += more
    return answer[_HEADER_SIZE:end] if answer.startswith(b"B") else b""


if __name__ == "__main__":
    main(*sys.argv[1:])
    sys.stdout.buffer.flush()
    _exit(0)  # An orderly exit takes a tenth of the whole time.
