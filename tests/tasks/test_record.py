import json
import random

import pytest

from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress
from panepal.paths import write_private_file
from panepal.tasks import model
from panepal.tasks.record import TasksRecord, load_tasks, save_tasks, tasks_path
from tests.support.fuzzing import damaged
from tests.tasks.simulation import World

SPEC = {"harness": "claude", "name": "ada", "worktree": True}
OWN = {"folder": "/w", "branch": "b", "target": "main", "owns_worktree": True}
READY = model.Ready("r")


def load(home, content):
    address = TeamAddress(home, "shop")
    write_private_file(tasks_path(address), content)
    return load_tasks(address)


def encode(home, record):
    address = TeamAddress(home, "shop")
    save_tasks(address, record)
    return tasks_path(address).read_bytes()


@pytest.mark.parametrize(
    ("fields", "stage"),
    [
        ({"to_start": SPEC, "target": "main", "after": "e"}, model.Queued("main")),
        ({"to_start": SPEC, "trouble": "x"}, model.Blocked(model.Preparing(), "x")),
        (OWN | {"setup": "make"}, model.Setup("make")),
        (OWN | {"setup": "make", "trouble": "x"}, model.Blocked(model.Setup("make"), "x")),
        (OWN, model.Launching()),
        ({"request": "r2", "answered": "r", "failed_checks": 2}, model.Writing("r2", "r", 2)),
        (
            {"request": "r", "trouble": "the project's commands have changed; run its check"},
            model.Blocked(model.Checking("r"), model.NEEDS_CONSENT),
        ),
        ({"request": "r", "answered": "r"}, READY),
        ({"text": ""}, model.Ready()),
        (
            {"request": "r", "answered": "r", "merging": ""},
            model.Merging(READY, is_in_worktree=True),
        ),
        (
            OWN | {"request": "r", "answered": "r", "merging": "c", "left_behind": [".env"]},
            model.Merging(READY, move=model.Move("main", "c", left_behind=(".env",))),
        ),
        (
            {"ending": "merged", "commit": "c", "check_was_waived": True},
            model.Merged("c", None, True),
        ),
        ({"ending": "cancelled", "request": "r", "answered": "r"}, model.Cancelled("r")),
    ],
)
def test_a_flat_task_of_an_earlier_version_gets_its_stage(home, fields, stage):
    content = {"version": 2, "lead": "lea", "tasks": [{"id": "t", "text": "Fix"} | fields]}
    record = load(home, json.dumps(content).encode())
    assert (record.tasks[0].attempt.stage, record.lead) == (stage, "lea")
    assert load(home, encode(home, record)) == record


def test_a_path_that_is_not_utf_8_is_kept(home):
    worktree = model.Worktree("/caf\udce9", not_its_own={"\udcff.log": 1})
    record = TasksRecord([model.Task("t", "Fix", (model.Attempt(READY, worktree=worktree),))])
    assert load(home, encode(home, record)) == record


def test_a_damaged_file_opens_or_is_named_in_one_line(home):
    outcomes = set()
    for seed in range(100):
        world = World(seed)
        for _ in range(40):
            world.tick()
        try:
            record = load(
                home, damaged(random.Random(seed), encode(home, TasksRecord([world.task])))
            )
            outcomes.add(all(task.attempt.stage for task in record.tasks))
        except PanepalError as error:
            assert "tasks.json" in str(error) and "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
