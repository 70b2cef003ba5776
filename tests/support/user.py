import os
import select
import subprocess
import termios
import threading

from tests.support.command import PANEPAL
from tests.support.fork_server import take_terminal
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
        self._pty, other_end = os.openpty()
        termios.tcsetwinsize(self._pty, size[::-1])
        self.process = subprocess.Popen(
            [str(program), *map(str, args)],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            env={**os.environ, "TERM": "xterm-256color", **(env or {})},
            cwd=cwd,
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(other_end)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def text(self):
        with self._lock:
            return self.screen.text

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._pty)[3] & termios.ICANON

    def type(self, keys):
        data = keys.encode()
        while data:
            data = data[os.write(self._pty, data) :]

    def resize(self, cols, rows):
        with self._lock:
            self.screen.resize(cols, rows)
        termios.tcsetwinsize(self._pty, (rows, cols))

    def sees(self, *texts):
        wait_for(lambda: all(one in self.text for one in texts), lambda: f"{texts}:\n{self.text}")

    def exit_status(self):
        wait_for(
            lambda: self.process.poll() is not None, lambda: f"the command to end:\n{self.text}"
        )
        self._reader.join(5)
        return self.process.returncode

    def close(self):
        """Close the terminal, as the button on its window would."""
        if self._closing:
            return
        self._closing = True
        self.reading.set()
        self._reader.join()
        os.close(self._pty)
        self.process.wait(60)

    def _read(self):
        while self.reading.wait() and not self._closing:
            if select.select([self._pty], [], [], 0.05)[0]:
                try:
                    data = os.read(self._pty, 1 << 16)
                except OSError:
                    return
                if not data:
                    return
                with self._lock:
                    self.screen.receive(data)
                for question, answer in self._answers.items():
                    if question.encode() in data:
                        self.type(answer)
