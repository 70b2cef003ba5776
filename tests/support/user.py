import os
import select
import termios
import threading

from ptyprocess import PtyProcess

from tests.support.command import PANEPAL
from tests.support.screen import UserScreen
from tests.support.waiting import wait_for


class User:
    """Runs the installed command in a real PTY, and reads its screen."""

    def __init__(self, *args, size=(120, 40), env=None, cwd=None, program=PANEPAL, answers=None):
        self._answers = answers or {}
        self.screen = UserScreen(*size)
        self.reading = threading.Event()
        self.reading.set()
        self._lock = threading.Lock()
        self._closing = False
        self.process = PtyProcess.spawn(
            [str(program), *map(str, args)],
            env={**os.environ, "TERM": "xterm-256color", **(env or {})},
            cwd=cwd and str(cwd),
            dimensions=size[::-1],
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def text(self):
        with self._lock:
            return self.screen.text

    @property
    def is_raw(self):
        return not termios.tcgetattr(self.process.fd)[3] & termios.ICANON

    def type(self, keys):
        data = keys.encode()
        while data:
            data = data[os.write(self.process.fd, data) :]

    def resize(self, cols, rows):
        with self._lock:
            self.screen.resize(cols, rows)
        self.process.setwinsize(rows, cols)

    def sees(self, *texts):
        wait_for(lambda: all(one in self.text for one in texts), lambda: f"{texts}:\n{self.text}")

    def exit_status(self):
        wait_for(lambda: not self.process.isalive(), lambda: f"the command to end:\n{self.text}")
        self._reader.join(5)
        return self.process.exitstatus

    def close(self):
        """Close the terminal, as the button on its window would."""
        self._closing = True
        self.reading.set()
        self._reader.join()
        self.process.close()

    def _read(self):
        while self.reading.wait() and not self._closing:
            if select.select([self.process.fd], [], [], 0.05)[0]:
                try:
                    data = os.read(self.process.fd, 1 << 16)
                except OSError:
                    return
                if not data:
                    return
                with self._lock:
                    self.screen.receive(data)
                for question, answer in self._answers.items():
                    if question.encode() in data:
                        self.type(answer)
