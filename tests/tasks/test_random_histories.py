from tests.tasks.random_histories import simulate


def test_nothing_is_lost_and_the_target_always_passes(tmp_path):
    """`make simulate` plays longer histories, and a hundred of them."""
    assert simulate(0, tmp_path, merges=4)
