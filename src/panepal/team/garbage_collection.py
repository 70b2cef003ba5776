"""Moves Python's full garbage collections, which stall keys for 50 ms, to pauses in typing."""

import gc

_YOUNG = 2500
_MIDDLE = 3
_NEVER = 2**30
# These count collections of the middle generation since the last full one.
_DUE = 20
_OVERDUE = 400


def take_over_full_collections() -> None:
    gc.set_threshold(_YOUNG, _MIDDLE, _NEVER)


def collect_if_due(*, is_quiet: bool) -> None:
    if gc.get_count()[2] >= (_DUE if is_quiet else _OVERDUE):
        gc.collect()
