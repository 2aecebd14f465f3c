"""Refuse work that plainly will not fit in memory. Past a limit, polars aborts and the kernel kills in silence."""

from dht4rec.data import limits
from dht4rec.model.errors import InputError
from dht4rec.model.hardware.memory import free_memory

_CELL_BYTES = 21
_SORTING_COLUMNS = 2
_BUFFER_BYTES = 120 * limits.MIB
"""A read peaks at about 21 bytes a cell, with two more columns for sorting, and the buffers of its blocks."""


def require_room(needed_bytes: float, work: str, remedy: str) -> None:
    free = free_memory()
    if free is not None and needed_bytes > free:
        raise InputError(
            f"{work} needs about {needed_bytes / limits.MIB:,.0f} MiB of memory, and this process can use only "
            f"{max(0, free) / limits.MIB:,.0f} MiB more. Raise its limit, or {remedy}."
        )


def require_room_to_read(rows: int, columns: int, *, streamed: bool = False) -> None:
    held = min(rows, limits.PART_ROWS) if streamed else rows
    buffers = _BUFFER_BYTES * min(1, rows / limits.PART_ROWS)
    needed = held * (columns + _SORTING_COLUMNS) * _CELL_BYTES + buffers
    remedy = "name fewer files" + (
        "" if streamed else ", such as the latest months'. dht4rec import needs less"
    )
    require_room(needed, f"Reading about {rows:,} rows", remedy)
