"""The two sums of a `NeighbourTable`, in loops that Numba compiles. NumPy passes over every link ten times for them.

`by_row` is scratch, with an entry for every row. Indices are unsigned where it counts, since Numba would test
each one for counting from the end. Names end in their axes: O owners, K rows, S sums, R relations.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.runtimes.compiled.product import compiled
from dht4rec.model.runtimes.compiled.weights import Floats
from dht4rec.model.trained.neighbours import RELATIONS

Doubles = NDArray[np.float64]
_RELATIONS = len(RELATIONS)


def totals(
    offsets: Rows,
    linked: NDArray[np.uint32],
    strengths: Floats,
    by_row: NDArray[np.uint64],
    owners_O: Rows,
    mask: NDArray[np.bool_],
    excluded: Rows,
    rows: NDArray[np.uint64],
    sums: Doubles,
) -> int:
    """Write the allowed rows and their sums, and return how many there are. Both need room for all links and one."""
    one, count, kept = np.uint64(1), np.uint64(0), np.uint64(0)
    for owner in owners_O:
        for entry in range(*_entries(offsets, owner)):
            rows[count], sums[count], by_row[linked[entry]] = linked[entry], 0, count
            count += one
    # A row's strengths gather where it is listed last, which for an excluded one is past the end.
    for row in excluded:
        by_row[row] = count
    for owner in owners_O:
        for entry in range(*_entries(offsets, owner)):
            total = np.float32(0)
            for relation in range(_RELATIONS):
                total += strengths[entry, relation]
            sums[by_row[linked[entry]]] += total
    for place in range(count):
        rows[kept], sums[kept] = rows[place], sums[place]
        kept += np.uint64((sums[place] != 0) & mask[rows[place]])
    return int(kept)


def weighted_sums(
    offsets: Rows,
    linked: NDArray[np.uint32],
    strengths: Floats,
    by_row: NDArray[np.uint64],
    owners_O: Rows,
    weights_SO: Doubles,
    rows_K: Rows,
    sums_SRK: Doubles,
) -> None:
    owner_count, row_count = len(owners_O), len(rows_K)
    entries_OK = np.empty((owner_count, row_count), np.uint64)
    for owner in range(owner_count):
        for row in rows_K:
            by_row[row] = 0
        for entry in range(*_entries(offsets, owners_O[owner])):
            by_row[linked[entry]] = entry
        for place in range(row_count):
            entries_OK[owner, place] = by_row[rows_K[place]]
    # In a loop of their own, many of these reads wait for the memory at once.
    strengths_ORK = np.empty((owner_count, _RELATIONS, row_count), np.float32)
    for owner in range(owner_count):
        for place in range(row_count):
            for relation in range(_RELATIONS):
                strengths_ORK[owner, relation, place] = strengths[entries_OK[owner, place], relation]
    for each in range(len(weights_SO)):
        for relation in range(_RELATIONS):
            sums_K = sums_SRK[each, relation]
            for owner in range(owner_count):
                weight = weights_SO[each, owner]
                for place in range(row_count if weight else 0):
                    sums_K[place] += weight * strengths_ORK[owner, relation, place]


@compiled
def _entries(offsets: Rows, owner: int) -> tuple[Any, Any]:
    """An item that came after training has none."""
    last = len(offsets) - 1
    return np.uint64(offsets[min(owner, last)]), np.uint64(offsets[min(owner + 1, last)])
