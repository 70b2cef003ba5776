"""Makes the fidelity fixtures again. It needs tmux, Node.js and npm."""

import argparse
import subprocess
import sys

from tests.terminal.fidelity import fixtures, tmux, xterm
from tests.terminal.fidelity.corners import CORNERS
from tests.terminal.fidelity.random_output import COLS, ROWS, random_pieces

PROGRAMS = fixtures.TOOLS + fixtures.HARNESSES
RANDOM_CASES = 400


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--record",
        nargs="*",
        choices=PROGRAMS,
        help="first record these programs again, or all of them if none is named",
    )
    chosen = parser.parse_args().record
    for name in PROGRAMS if chosen == [] else chosen or ():
        subprocess.run([sys.executable, "-m", "tests.terminal.fidelity.record", name], check=True)

    with tmux.private_tmux() as server:

        def screens(outputs, cols, rows):
            shown = xterm.show_all([(output, cols, rows) for output in outputs])
            return [
                {"tmux": server.show(output, cols, rows), "xterm": by_xterm}
                for output, by_xterm in zip(outputs, shown, strict=True)
            ]

        randoms = {f"seed {n}": b"".join(random_pieces(n)).decode() for n in range(RANDOM_CASES)}
        for name, cases in (("corners", CORNERS), ("random", randoms)):
            shown = screens([output.encode() for output in cases.values()], COLS, ROWS)
            fixtures.save(
                f"{name}.screens",
                {
                    case: {"output": cases[case], **both}
                    for case, both in zip(cases, shown, strict=True)
                },
            )
        for name in PROGRAMS:
            recording = fixtures.load_recording(name)
            outputs = [recording.output[:pause] for pause in recording.pauses]
            fixtures.save(f"{name}.screens", screens(outputs, recording.cols, recording.rows))


if __name__ == "__main__":
    main()
