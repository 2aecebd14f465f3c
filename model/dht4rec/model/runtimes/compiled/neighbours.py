"""A table of neighbours whose sums are compiled."""

from functools import cache
from typing import Any

import numpy as np
from numba import bool_, float32, float64, int64, uint32, uint64

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.positions import scratch_by_row
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.retrieval.selection import Selection
from dht4rec.model.retrieval.sums import Totals
from dht4rec.model.runtimes.compiled import links
from dht4rec.model.runtimes.compiled.machine_code import compile_once
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable


class CompiledNeighbourTable(NeighbourTable):
    def __init__(self, table: NeighbourTable) -> None:
        super().__init__(table.offsets, table.rows, table.strengths)
        self._arrays = (
            np.ascontiguousarray(table.offsets, np.int64),
            np.ascontiguousarray(table.rows, np.int32),
            np.ascontiguousarray(table.strengths, np.float32),
        )
        self._most_links = int(np.diff(table.offsets).max(initial=0))
        self._totals, self._weighted_sums = compile_links()

    def totals(self, catalogue: Catalogue, owners: Rows, selection: Selection) -> Totals:
        room, by_row = len(owners) * self._most_links + 1, scratch_by_row(catalogue)
        rows, sums = np.empty(room, np.int64), np.empty(room)
        count = self._totals(
            *self._arrays, by_row, owners, selection.filter.mask, selection.excluded, rows, sums
        )
        return Totals(rows[:count], sums[:count])

    def weighted_sums(self, catalogue: Catalogue, owners: Rows, weights_SO: Floats, rows: Rows) -> Floats:
        sums_SRK = np.zeros((len(weights_SO), len(RELATIONS), len(rows)))
        self._weighted_sums(*self._arrays, scratch_by_row(catalogue), owners, weights_SO, rows, sums_SRK)
        return sums_SRK


@cache
def compile_links() -> tuple[Any, Any]:
    shared = int64[::1], uint32[::1], float32[:, ::1], uint64[::1], int64[:]
    return (
        compile_once(links.totals, *shared, bool_[:], int64[:], uint64[::1], float64[::1]),
        compile_once(links.weighted_sums, *shared, float64[:, :], int64[:], float64[:, :, ::1]),
    )
