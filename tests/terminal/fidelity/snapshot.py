"""One form for a screen, whichever terminal made it, so that screens can be compared."""

from itertools import groupby

from panepal import terminal as t

FLAG_NAMES = {
    t.BOLD: "bold",
    t.DIM: "dim",
    t.ITALIC: "italic",
    t.UNDERLINE: "underline",
    t.BLINK: "blink",
    t.REVERSE: "reverse",
    t.HIDDEN: "hidden",
    t.STRIKE: "strike",
    t.OVERLINE: "overline",
}


def look(fg, bg, flags):
    """Colours are None, an index or `#rrggbb`; flags are names."""
    colors = [f"{name}={color}" for name, color in (("fg", fg), ("bg", bg)) if color is not None]
    return " ".join(colors + sorted(flags))


def row(pieces):
    """Merge `(text, look)` pieces into runs, and drop the blank end."""
    runs = [
        ["".join(text for text, _ in group), style]
        for style, group in groupby((p for p in pieces if p[0]), key=lambda piece: piece[1])
    ]
    if runs and not runs[-1][1]:
        runs[-1][0] = runs[-1][0].rstrip(" ")
    return [run for run in runs if run[0]]


def snapshot(rows, height, x, y, visible, alternate):
    """`rows` is the scrollback and then the screen."""
    return {
        "rows": rows[-height:],
        "cursor": [x, y, visible],
        "alternate": alternate,
        "scrollback": [] if alternate else [_trimmed(runs) for runs in rows[:-height]],
    }


def _trimmed(runs):
    """tmux cannot tell the colour of erased cells at the end of a row in its scrollback."""
    cells = [(char, style) for text, style in runs for char in text]
    return row(cells[: len("".join(text for text, _ in runs).rstrip(" "))])


def snapshot_of(terminal):
    rows = [
        row((run.text, _look_of(run.style)) for run in terminal.runs(line))
        for line in range(terminal.first_line, terminal.top + terminal.rows)
    ]
    return snapshot(rows, terminal.rows, *terminal.cursor_state[:3], terminal.alternate)


def differences(ours, tmux, xterm):
    """The parts of our snapshot that are as in neither tmux nor, failing that, xterm.js."""
    found = []
    ours, tmux, xterm = map(_parts, (ours, tmux, xterm))
    for name, value in ours.items():
        if value not in (tmux.get(name), xterm.get(name)):
            found.append(f"{name}: {value}; tmux: {tmux.get(name)}; xterm.js: {xterm.get(name)}")
    return found


def _parts(shot):
    return {
        "cursor": shot["cursor"],
        "alternate": shot["alternate"],
        "length of scrollback": len(shot["scrollback"]),
        **{f"row {y}": runs for y, runs in enumerate(shot["rows"])},
        **{f"row -{y}": runs for y, runs in enumerate(reversed(shot["scrollback"]), 1)},
    }


def _look_of(style):
    fg, bg = (f"#{c & 0xFFFFFF:06x}" if c and c & t.TRUE_COLOR else c for c in style[:2])
    return look(fg, bg, [name for flag, name in FLAG_NAMES.items() if style.flags & flag])
