"""Moves Python's full garbage collections, which stall keys for 50 ms, to pauses in typing."""

import gc

_YOUNG, _MIDDLE, _NEVER = 2500, 3, 2**30
# These count collections of the middle generation since the last full one.
_DUE, _OVERDUE = 20, 400


def take_over_full_collections() -> None:
    gc.set_threshold(_YOUNG, _MIDDLE, _NEVER)


def collect_if_due(*, is_quiet: bool) -> None:
    if gc.get_count()[2] >= (_DUE if is_quiet else _OVERDUE):
        gc.collect()
