import pytest

from tests.tasks.random_histories import simulate


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_and_the_target_always_passes(seed, tmp_path):
    simulate(seed, tmp_path)
