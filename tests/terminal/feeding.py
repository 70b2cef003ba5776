from panepal.terminal import Terminal


def fed(output, cols=20, rows=4, **options):
    terminal = Terminal(cols, rows, **options)
    terminal.feed(output.encode())
    return terminal


def lines(terminal):
    """The text of the scrollback and of the screen."""
    numbers = range(terminal.first_line, terminal.top + terminal.rows)
    return [terminal.line_text(number) for number in numbers]


def numbered(count, start=0):
    return "".join(f"line {n}\r\n" for n in range(start, start + count))
