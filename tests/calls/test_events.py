import json
import queue
import subprocess
import threading

from tests.cli.in_process import panepal
from tests.support.command import PANEPAL


def test_a_follower_gets_mail_receipts_and_the_teams_events_in_one_order(project, probes):
    panepal("send", "Before")
    start = json.loads(panepal("events").stdout.splitlines()[-1])["cursor"]
    seen, lines = [], queue.SimpleQueue()

    def next_of(kind):
        while True:
            seen.append(json.loads(lines.get(timeout=60)))
            if seen[-1]["type"] == kind:
                return seen[-1]

    argv = [PANEPAL, "events", "--follow", "--after", start]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as follower:
        threading.Thread(target=lambda: [*map(lines.put, follower.stdout)], daemon=True).start()
        try:
            panepal("ada=agent", "--detach")
            assert next_of("agent_started")["name"] == "ada"
            id = panepal("send", "--to", "ada", "Hello").stdout.strip()
            assert next_of("message").items() >= {"id": id, "sender": "human"}.items()
            panepal("read", "--as", "ada")
            assert next_of("read").items() >= {"id": id, "name": "ada"}.items()
            probes.report("ada", "blocked")
            assert next_of("needs_you")["need"] == "dialog"
            probes.exit("ada", 3)
            assert next_of("agent_exited")["text"] == "exited with status 3"
            assert next_of("need_ended")["need"] == "dialog"
            panepal("stop")
            next_of("agent_stopped")
        finally:
            follower.kill()
            panepal("stop", check=False)
    again = panepal("events", "--after", start).stdout.splitlines()
    assert list(map(json.loads, again)) == seen
