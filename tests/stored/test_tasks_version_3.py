"""`v3-tasks.json` is from before tasks had options and findings. Never rewrite it."""

import json
import shutil
from pathlib import Path

from panepal.ipc.address import TeamAddress
from panepal.tasks.model import Comment, Options, Ready
from panepal.tasks.record import load_tasks, tasks_path
from tests.support.command import panepal


def test_an_open_task_keeps_its_comments_and_an_ended_one_is_in_the_log(home):
    address = TeamAddress(home, "shop")
    address.folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("v3-tasks.json"), tasks_path(address))
    task = load_tasks(address).tasks[0]
    attempt = task.attempt
    assert attempt.review.comments_by("human") == (Comment("tax.py", 3, "Why?"),)
    assert (attempt.stage.on_failure, attempt.review.approval.by) == (Ready("r"), "bob")
    assert (task.options, attempt.pull_request.rpartition("/")[2]) == (Options(), "1")
    (ended,) = json.loads(panepal("log", "--json", "--channel", "shop").stdout)
    assert (ended["title"], ended["state"], ended["commit"]) == ("Add the receipt", "merged", "c2")
