"""A pane's program under a test's control: it logs its input and prints what a FIFO brings.

With `--agent` it also has an input box that takes a paste and Enter, so it can be woken.
"""

import os
import select
import signal
import sys
import tty

stem = os.path.join(sys.argv[1], os.environ["PANEPAL_NAME"])
is_agent = "--agent" in sys.argv


def log(suffix, data):
    with open(stem + suffix, "ab") as file:
        file.write(data)


def show(data):
    while data:
        data = data[os.write(1, data) :]


signal.signal(signal.SIGWINCH, lambda *_: log(".sizes", b"%dx%d\n" % tuple(os.get_terminal_size())))
tty.setraw(0)
if not os.path.exists(stem + ".fifo"):
    os.mkfifo(stem + ".fifo")
fifo = os.open(stem + ".fifo", os.O_RDWR)
log(".starts", repr(sys.argv[2:]).encode() + b"\n")
show(b"\x1b[?2004h> " if is_agent else b"probe ready\r\n")
while True:
    for ready in select.select([0, fifo], [], [])[0]:
        data = os.read(ready, 1 << 16)
        if ready == fifo:
            text, leaving, status = data.partition(b"\0exit ")
            show(text)
            if leaving:
                sys.exit(int(status))
        elif not data:
            sys.exit()
        else:
            log(".typed", data)
            if is_agent:
                echo = data.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"")
                show(echo.replace(b"\r", b"\x1b[H\x1b[2J> "))
