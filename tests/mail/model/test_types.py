from dataclasses import FrozenInstanceError, replace

import pytest

from panepal.mail.model.types import Pause, Upload


def test_a_value_behaves_as_a_frozen_dataclass_does():
    pause = Pause("Lunch", False)
    others = [replace(pause, by_guard=True), Upload("Lunch", False), ("Lunch", False)]
    assert pause not in others
    assert {pause, Pause(by_guard=False, reason="Lunch")} == {pause}
    assert repr(pause) == "Pause(reason='Lunch', by_guard=False)"
    with pytest.raises(FrozenInstanceError):
        pause.reason = "Dinner"
