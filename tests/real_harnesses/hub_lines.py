"""Connects a harness to a hub with the line that `panepal token add` prints for it."""

ANSWER_MAIL = "panepal: mail from someone"


def printed_line(team, name):
    return team.run("token", "add", "project/far").split(f"# {name}\n")[1].splitlines()[0]


def connect(far, harness, line):
    """Pastes the line twice, in another folder than the project. Returns its `export`."""
    for _ in range(1 + harness.takes_a_hub_line_twice):
        far.shell(line, far.home)
    harness.always_allow(far, ("check_messages", "send_message"))
    return line.partition(";")[0] if line.startswith("export ") else "true"
