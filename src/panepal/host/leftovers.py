"""Cleans up after a host that was killed before it could end its panes."""

import os

from panepal.host.address import Address
from panepal.host.processes import end_processes
from panepal.host.record import TeamRecord, load_record, save_record


def end_marked(record: TeamRecord) -> None:
    for seat in record.seats:
        if seat.mark:
            end_processes(seat.mark)
            seat.mark = None


def end_leftovers(address: Address) -> bool:
    """Whether the last host had left its team open."""
    if not address.folder.is_dir() or (lock := address.try_lock()) is None:
        return False
    try:
        record = load_record(address)
        if not record or not any(seat.mark for seat in record.seats):
            return False
        end_marked(record)
        save_record(address, record.encode())
        address.socket.unlink(missing_ok=True)
        return True
    finally:
        os.close(lock)
