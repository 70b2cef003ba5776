"""The relay's connection to one host.

Output has a thread of its own, so keys get through while the terminal is not reading.
"""

import queue
import socket
import threading
import time
from base64 import b64decode
from contextlib import suppress

from panepal.cli.team.outer_terminal import write_all
from panepal.ipc.client import CHECK_AFTER_SILENCE, Client, HostUnresponsive, check_responsive
from panepal.ipc.protocol import Control, failure, frame

_HANDS_OVER_WITHIN = 2


class HostLink:
    def __init__(self, client: Client, drawing: threading.Lock, wake: socket.socket) -> None:
        """Frames are written under `drawing`, and `wake` gets a byte for each of `messages`."""
        self.client = client
        self.messages: queue.SimpleQueue[Control | None] = queue.SimpleQueue()
        """Ends with None."""
        self._drawing = drawing
        self._wake = wake
        self._unanswered = threading.Event()
        self._is_shown = True
        threading.Thread(target=self._relay_output, daemon=True).start()
        threading.Thread(target=self._watch_host, daemon=True).start()

    def send(self, content: bytes | Control) -> None:
        self._unanswered.set()
        with suppress(ConnectionError):  # The output thread reports it, after the exit message.
            self.client.socket.sendall(frame(content))

    def hand_over(self) -> bytes:
        """Close the window. Returns the keys that it has held for the next one."""
        self._is_shown = False
        self.send({"switched": True})
        try:
            with suppress(queue.Empty):
                while message := self.messages.get(timeout=_HANDS_OVER_WITHIN):
                    if "typed_ahead" in message:
                        return b64decode(message["typed_ahead"])
            return b""
        finally:
            self.close()

    def close(self) -> None:
        self._is_shown = False
        self._unanswered.set()
        with suppress(OSError):
            self.client.socket.shutdown(socket.SHUT_RDWR)

    def _watch_host(self) -> None:
        """Detaching is the host's work, so a frozen host would keep the user here for good."""
        try:
            while self._is_shown and self._unanswered.wait():
                time.sleep(CHECK_AFTER_SILENCE)
                if self._is_shown and self._unanswered.is_set():
                    self._unanswered.clear()
                    check_responsive(self.client.address)
        except HostUnresponsive as error:
            self._queue(failure(error))
            self.close()  # This frees the main thread, if it is stuck in sending.

    def _relay_output(self) -> None:
        with suppress(OSError):
            for content in self.client.frames():
                self._unanswered.clear()
                if isinstance(content, bytes):
                    with self._drawing, suppress(OSError):
                        if self._is_shown:
                            write_all(content)
                else:
                    self._queue(content)
        self._queue(None)

    def _queue(self, message: Control | None) -> None:
        self.messages.put(message)
        with suppress(OSError):
            self._wake.send(b"\0")
