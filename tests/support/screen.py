from panepal.terminal import Terminal, capture

PREFIX = "\x1d"


def mouse(x, y, button=0, end="M"):
    return f"\x1b[<{button};{x + 1};{y + 1}{end}"


def click_at(x, y, button=0):
    return mouse(x, y, button) + mouse(x, y, button, "m")


def drag(start, end, button=0):
    return mouse(*start, button) + mouse(*end, button + 32) + mouse(*end, button, "m")


class UserScreen:
    """The user's terminal: what it shows, and everything that it was sent."""

    def __init__(self, cols, rows):
        self.terminal = Terminal(cols, rows)
        self.received = bytearray()
        self.events = []
        self._text = None

    def receive(self, data):
        self._text = None
        self.received += data
        self.terminal.feed(data)
        self.events += self.terminal.take_events()

    @property
    def text(self):
        if self._text is None:
            self._text = capture(self.terminal)
        return self._text

    def resize(self, cols, rows):
        self._text = None
        self.terminal.resize(cols, rows)

    def place_of(self, text):
        """The column and row of the last occurrence."""
        for y in reversed(range(self.terminal.rows)):
            cells = self.terminal.cells(self.terminal.top + y)
            if (x := "".join(cell[:1] or " " for cell in cells).rfind(text)) >= 0:
                return x, y
        return None
